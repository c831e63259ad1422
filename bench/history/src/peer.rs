//! The same store for porcupine-rs, written to be as fast as a careful user would make it.
//!
//! Keys are partitioned, states and operations are cheap to clone, and what cannot matter is left
//! out: operations that failed, and reads with no answer.

use std::sync::Arc;

use porcupine_rs::{Model, Operation};
use rustc_hash::FxHashMap;
use stepwell_core::history::{Event, Request, Value};

use crate::Events;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum State {
    Null,
    Integer(i64),
    Text(Arc<str>),
}

impl From<Value> for State {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Integer(integer) => Self::Integer(integer),
            Value::Text(text) | Value::Other(text) => Self::Text(text.into()),
        }
    }
}

#[derive(Clone, Debug)]
enum Op {
    Read(State),
    Write(State),
    Cas { from: State, to: State, answered: bool },
    Append(Arc<str>),
}

#[derive(Clone)]
struct Store;

impl Model for Store {
    type State = State;
    type Op = (usize, Op);
    type Metadata = ();

    fn partition_operations(history: &[Operation<Self>]) -> Vec<Vec<Operation<Self>>> {
        let mut keys: Vec<Vec<_>> = Vec::new();
        for operation in history {
            keys.resize_with(keys.len().max(operation.op.0 + 1), Vec::new);
            keys[operation.op.0].push(operation.clone());
        }
        keys
    }

    fn init() -> State {
        State::Null
    }

    fn step(state: &State, (_, op): &Self::Op) -> (bool, State) {
        match (op, state) {
            (Op::Read(seen), _) if seen == state => (true, state.clone()),
            (Op::Write(value), _) => (true, value.clone()),
            (Op::Cas { from, to, .. }, _) if from == state => (true, to.clone()),
            (Op::Cas { answered: false, .. }, _) => (true, state.clone()),
            (Op::Append(text), State::Text(old)) => {
                (true, State::Text([&**old, text].concat().into()))
            }
            (Op::Append(text), _) => (true, State::Text(text.clone())),
            _ => (false, State::Null),
        }
    }
}

pub fn linearizable(events: &mut Events) -> bool {
    let mut open = FxHashMap::default();
    let mut keys = FxHashMap::default();
    let mut operations = Vec::<Operation<Store>>::new();
    let mut add = |(call_time, request), answer: Option<(i64, Value)>| {
        let return_time = answer.as_ref().map_or(i64::MAX, |answer| answer.0);
        let (key, op) = match (request, answer) {
            (Request::Read { .. }, None) => return,
            (Request::Read { key }, Some((_, seen))) => (key, Op::Read(seen.into())),
            (Request::Write { key, value }, _) => (key, Op::Write(value.into())),
            (Request::Cas { key, from, to }, answer) => {
                (key, Op::Cas { from: from.into(), to: to.into(), answered: answer.is_some() })
            }
            (Request::Append { key, text }, _) => (key, Op::Append(text.into())),
        };
        let count = keys.len();
        let op = (*keys.entry(key).or_insert(count), op);
        operations.push(Operation { client_id: None, call_time, return_time, op, metadata: None });
    };
    for (time, (process, event)) in (0..).zip(events.drain(..)) {
        match event {
            Event::Invoke(request) => drop(open.insert(process, (time, request))),
            Event::Ok(value) => add(open.remove(&process).unwrap(), Some((time, value))),
            Event::Fail => drop(open.remove(&process)),
            Event::Info => add(open.remove(&process).unwrap(), None),
        }
    }
    open.into_values().for_each(|call| add(call, None));
    porcupine_rs::check_operations(&operations)
}
