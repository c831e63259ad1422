//! What a service would do if it took one request at a time.

use std::fmt::Debug;
use std::hash::Hash;

use super::Operation;

/// A sequential model of a service.
pub trait Sequential: Sized + Sync + 'static {
    /// The state of the service, or of one [key](Self::key).
    type State: Clone + Eq + Hash;
    /// What a client asks.
    type Request: Debug + Eq + Hash + Sync;
    /// What it is told.
    type Response: Debug + Sync;

    /// The state before any request.
    fn initial(&self) -> Self::State;

    /// The state after `request`, or `None` if it could not be answered with `response` here.
    ///
    /// There is no response if the client never had one. Any would then do.
    fn step(
        &self,
        state: &Self::State,
        request: &Self::Request,
        response: Option<&Self::Response>,
    ) -> Option<Self::State>;

    /// Whether a request leaves every state as it is. A simulation makes such requests to read the
    /// store back, and expects them to be answered too.
    fn is_read(&self, request: &Self::Request) -> bool;

    /// Requests with different keys are independent: each key has a state of its own, and is
    /// checked alone, which is much faster.
    fn key(&self, _request: &Self::Request) -> impl Eq + Hash {}

    /// A read that shows whether `write` was lost. Without it, a simulation reads back whatever its
    /// workload draws.
    fn read_back(&self, _write: &Self::Request) -> Option<Self::Request> {
        None
    }

    /// An operation, as a failure shows it.
    fn describe(&self, request: &Self::Request, response: Option<&Self::Response>) -> String {
        match response {
            Some(response) => format!("{request:?} returned {response:?}"),
            None => format!("{request:?}"),
        }
    }

    /// The writes that `reader` saw, as indices into `others`, which has the likeliest first.
    ///
    /// They only help to explain a failure. By default this is the first that, alone, would account
    /// for a response that the initial state does not.
    fn sources(&self, reader: &Operation<Self>, others: &[&Operation<Self>]) -> Vec<usize> {
        let step = |state: &Self::State, operation: &Operation<Self>| {
            self.step(state, &operation.request, operation.response.as_ref())
        };
        let initial = self.initial();
        if step(&initial, reader).is_some() {
            return Vec::new();
        }
        let explains = |other: &&Operation<Self>| {
            step(&initial, other).is_some_and(|state| step(&state, reader).is_some())
        };
        Vec::from_iter(others.iter().position(explains))
    }
}
