//! A model and the operations on one key, in the form that is searched.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::{Operation, Sequential};
use crate::run::still_working;

/// A position in the history that no event has.
pub(super) const NEVER: u32 = u32::MAX;

/// What the search may assume of an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// It changes no state.
    Read,
    /// It is possible in every state, and always leads to the same one.
    Overwrite,
    /// It is possible in every state.
    Update,
    Other,
}

/// An operation's place in one search.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) start: u32,
    /// Its answer or, if it has none, the last position at which it could matter.
    pub(super) end: u32,
    pub(super) answered: bool,
    /// Whether an order must include it.
    pub(super) required: bool,
    pub(super) kind: Kind,
    /// What the machine calls it. Operations with the same action are interchangeable.
    pub(super) action: u32,
}

/// An operation to be searched. Making a machine fills in its kind and action.
pub(super) struct Invocation<'a, M: Sequential> {
    pub(super) operation: &'a Operation<M>,
    pub(super) span: Span,
}

impl<'a, M: Sequential> Invocation<'a, M> {
    pub(super) fn new(operation: &'a Operation<M>, required: bool) -> Self {
        let (start, end) = (operation.start, operation.end);
        let answered = operation.response.is_some();
        let required = required & answered;
        let span = Span { start, end, answered, required, kind: Kind::Other, action: 0 };
        Self { operation, span }
    }
}

pub(super) trait Machine {
    type State: Clone + Eq + Hash;

    fn initial(&self) -> Self::State;

    /// The state after an action, if it is possible.
    fn step(&self, state: &Self::State, action: u32) -> Option<Self::State>;

    /// Whether, from `position` on, only overwrites and updates can follow this state until it is
    /// overwritten. Any other state is then at least as good.
    fn is_unobserved(&self, _state: &Self::State, _position: u32) -> bool {
        false
    }

    /// Makes all unobserved states equal.
    fn forget(&self, _state: &mut Self::State, _position: u32) {}

    /// An order to try before a wide search, as indices of `spans`.
    fn likely_order(&self, _spans: &[Span]) -> Option<Vec<u32>> {
        None
    }
}

/// A user's model, of which little can be assumed.
pub(super) struct Plain<'a, M: Sequential> {
    model: &'a M,
    actions: Vec<&'a Operation<M>>,
}

impl<'a, M: Sequential> Plain<'a, M> {
    pub(super) fn prepare(model: &'a M, mut calls: Vec<Invocation<'a, M>>) -> (Self, Vec<Span>) {
        let mut unanswered = FxHashMap::default();
        for (index, Invocation { operation, span }) in (0..).zip(calls.iter_mut()) {
            span.action = match span.answered {
                true => index,
                false => *unanswered.entry(&operation.request).or_insert(index),
            };
            if model.is_read(&operation.request) {
                span.kind = Kind::Read;
            }
        }
        let (actions, spans) = calls.into_iter().map(|call| (call.operation, call.span)).unzip();
        (Self { model, actions }, spans)
    }
}

impl<M: Sequential> Machine for Plain<'_, M> {
    type State = M::State;

    fn initial(&self) -> M::State {
        self.model.initial()
    }

    fn step(&self, state: &M::State, action: u32) -> Option<M::State> {
        still_working();
        let operation = self.actions[action as usize];
        self.model.step(state, &operation.request, operation.response.as_ref())
    }
}
