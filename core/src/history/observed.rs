//! One key of the store, with only the values told apart that some operation could observe.
//!
//! A state is the number of a value that a read or a cas expects or, if the key has appends, of a
//! prefix of one. All other values are one state. So the many orders of appends that nobody saw
//! become one, and no step copies a string.

use aho_corasick::AhoCorasick;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::key_value::text_of;
use super::machine::{Invocation, Kind, Machine, NEVER, Span};
use super::{KeyValue, Request, Value, blocks};

const UNOBSERVED: u32 = 0;
const EMPTY_TEXT: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Action<'a> {
    Read(u32),
    Write(u32),
    Cas(u32, u32),
    Append(&'a str),
}

/// A state. Those of strings form a trie, in which a link to `UNOBSERVED` is no link.
#[derive(Clone, Copy, Default)]
struct Node {
    /// The last position at which it, or a string that starts with it, could be observed.
    observed_until: u32,
    parent: u32,
    first_child: u32,
    next_sibling: u32,
    byte: u8,
}

pub(super) struct Observed<'a> {
    nodes: Vec<Node>,
    pub(super) actions: Vec<Action<'a>>,
    initial: u32,
    /// With appends: for each value that is no string, the state of its text.
    pub(super) texts: FxHashMap<u32, u32>,
}

impl<'a> Observed<'a> {
    pub(super) fn prepare(calls: &[Invocation<'a, KeyValue>]) -> (Self, Vec<Span>) {
        let appends = calls.iter().any(|it| matches!(it.operation.request, Request::Append { .. }));
        let mut this = Self {
            nodes: vec![Node::default(); 2],
            actions: Vec::with_capacity(calls.len()),
            initial: UNOBSERVED,
            texts: FxHashMap::default(),
        };
        let mut states = FxHashMap::with_capacity_and_hasher(calls.len() / 2, FxBuildHasher);
        let mut state_of = |this: &mut Self, value: &'a Value| match value {
            Value::Text(text) if appends => this.add_text(text),
            _ => *states.entry(value).or_insert_with(|| {
                let state = this.add(Node::default());
                if appends {
                    let text = this.add_text(&text_of(value));
                    this.texts.insert(state, text);
                }
                state
            }),
        };
        this.initial = state_of(&mut this, &Value::Null);
        let mut numbers = FxHashMap::with_capacity_and_hasher(calls.len() / 2, FxBuildHasher);
        let mut spans = Vec::with_capacity(calls.len());
        for Invocation { operation, span } in calls {
            let mut state = |value| state_of(&mut this, value);
            let kind = operation.kind();
            let action = match &operation.request {
                Request::Read { .. } => {
                    Action::Read(operation.expected().map_or(UNOBSERVED, state))
                }
                Request::Write { value, .. } => Action::Write(state(value)),
                Request::Cas { from, to, .. } => Action::Cas(state(from), state(to)),
                Request::Append { text, .. } => Action::Append(text),
            };
            // Nothing is gained by knowing that two reads are the same.
            let new = this.actions.len() as u32;
            let number =
                if kind == Kind::Read { new } else { *numbers.entry(action).or_insert(new) };
            if number == new {
                this.actions.push(action);
            }
            spans.push(Span { kind, action: number, ..*span });
        }
        this.find_last_observers(&spans);
        if spans.iter().any(|span| !span.required) {
            // An unanswered cas observes for ever, until its own end is known. So do it twice.
            this.shorten_optional(&mut spans);
            this.find_last_observers(&spans);
            this.shorten_optional(&mut spans);
            this.shorten_appends(calls, &mut spans);
        }
        (this, spans)
    }

    fn add(&mut self, node: Node) -> u32 {
        self.nodes.push(node);
        u32::try_from(self.nodes.len() - 1).expect("a key has under 4 GiB of distinct text")
    }

    fn child(&self, parent: u32, byte: u8) -> u32 {
        let mut child = self.nodes[parent as usize].first_child;
        while child != UNOBSERVED && self.nodes[child as usize].byte != byte {
            child = self.nodes[child as usize].next_sibling;
        }
        child
    }

    /// The bytes of a string from the last to the first, each with the state of the text before it.
    pub(super) fn last_bytes(&self, state: u32) -> impl Iterator<Item = (u8, u32)> {
        let node =
            |state: u32| Some(self.nodes[state as usize]).filter(|it| it.parent != UNOBSERVED);
        std::iter::successors(node(state), move |it| node(it.parent)).map(|it| (it.byte, it.parent))
    }

    fn add_text(&mut self, text: &str) -> u32 {
        text.bytes().fold(EMPTY_TEXT, |parent, byte| match self.child(parent, byte) {
            UNOBSERVED => {
                let next_sibling = self.nodes[parent as usize].first_child;
                let child = self.add(Node { parent, next_sibling, byte, ..Node::default() });
                self.nodes[parent as usize].first_child = child;
                child
            }
            child => child,
        })
    }

    fn find_last_observers(&mut self, spans: &[Span]) {
        self.nodes.iter_mut().for_each(|node| node.observed_until = 0);
        for span in spans.iter().filter(|span| span.start < span.end) {
            if let Action::Read(state) | Action::Cas(state, _) = self.actions[span.action as usize]
            {
                self.observe(state, span.end);
            }
        }
        // A child comes after its parent.
        for index in (0..self.nodes.len()).rev() {
            let Node { parent, observed_until, .. } = self.nodes[index];
            self.observe(parent, observed_until);
        }
        for (state, text) in Vec::from_iter(self.texts.iter().map(|(&a, &b)| (a, b))) {
            self.observe(state, self.nodes[text as usize].observed_until);
        }
        self.nodes[UNOBSERVED as usize].observed_until = 0;
    }

    fn observe(&mut self, state: u32, until: u32) {
        let known = &mut self.nodes[state as usize].observed_until;
        *known = until.max(*known);
    }

    /// An operation that may be left out matters only while what it writes can be observed.
    fn shorten_optional(&self, spans: &mut [Span]) {
        for span in spans.iter_mut().filter(|span| !span.required) {
            if let Action::Write(state) | Action::Cas(_, state) = self.actions[span.action as usize]
            {
                let until = self.nodes[state as usize].observed_until;
                if !span.answered || until < span.start {
                    span.end = span.end.min(until);
                }
            }
        }
    }

    /// An unanswered append matters only until the last observer whose value contains its text.
    fn shorten_appends(&self, calls: &[Invocation<'a, KeyValue>], spans: &mut [Span]) {
        let mut patterns = FxHashMap::default();
        let mut texts = Vec::new();
        for span in spans.iter().filter(|span| !span.answered) {
            if let Action::Append(text) = self.actions[span.action as usize] {
                patterns.entry(span.action).or_insert_with(|| {
                    texts.push(text);
                    texts.len() - 1
                });
            }
        }
        if texts.is_empty() {
            return;
        }
        // Without a matcher they stay open for ever, which is only slower.
        let Ok(matcher) = AhoCorasick::new(&texts) else { return };
        let mut until: Vec<_> =
            texts.iter().map(|it| if it.is_empty() { NEVER } else { 0 }).collect();
        for (call, span) in calls.iter().zip(&*spans) {
            if let Some(Value::Text(seen)) = call.operation.expected() {
                for found in matcher.find_overlapping_iter(&**seen) {
                    let until = &mut until[found.pattern()];
                    *until = span.end.max(*until);
                }
            }
        }
        for span in spans.iter_mut().filter(|span| !span.answered) {
            span.end = patterns.get(&span.action).map_or(span.end, |&pattern| until[pattern]);
        }
    }
}

impl Machine for Observed<'_> {
    type State = u32;

    fn initial(&self) -> u32 {
        self.initial
    }

    #[inline]
    fn step(&self, &state: &u32, action: u32) -> Option<u32> {
        match self.actions[action as usize] {
            Action::Read(seen) => (state == seen).then_some(state),
            Action::Write(value) => Some(value),
            Action::Cas(from, to) => (state == from).then_some(to),
            Action::Append(text) => {
                let mut state = self.texts.get(&state).copied().unwrap_or(state);
                for byte in text.bytes() {
                    state = self.child(state, byte);
                    if state == UNOBSERVED {
                        break;
                    }
                }
                Some(state)
            }
        }
    }

    #[inline]
    fn is_unobserved(&self, &state: &u32, position: u32) -> bool {
        self.nodes[state as usize].observed_until < position
    }

    #[inline]
    fn forget(&self, state: &mut u32, position: u32) {
        if self.is_unobserved(state, position) {
            *state = UNOBSERVED;
        }
    }

    fn likely_order(&self, spans: &[Span]) -> Option<Vec<u32>> {
        blocks::order(self, spans)
    }
}
