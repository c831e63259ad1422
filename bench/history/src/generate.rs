//! Histories of clients of a correct store, into which one stale read can be put.

use std::collections::VecDeque;

use stepwell_core::Rng;
use stepwell_core::history::{Event, KeyValue, Request, Sequential, Value};

use crate::Events;

#[derive(Clone, Copy)]
pub enum Mix {
    /// Reads, writes and cas of five values, as in Jepsen's tests of a register.
    FiveValues,
    /// The same, with no value written twice.
    Unique,
    /// Reads, appends, and a write now and then.
    Appends,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub operations: u64,
    pub keys: u64,
    pub clients: u64,
    pub mix: Mix,
    /// How many operations in a thousand end in `info`. Half of them take effect.
    pub info: u64,
    /// Whether a read, nine tenths of the way through, returns the key's initial `null`.
    pub stale: bool,
}

enum Client {
    Idle,
    Invoked(usize, Request),
    Served(Event<Request, Value>),
}

pub fn generate(shape: Shape) -> Events {
    let mut rng = Rng::new(1, 0);
    let mut store = vec![Value::Null; shape.keys as usize];
    let mut clients: VecDeque<_> = (0..shape.clients as i64).map(|id| (id, Client::Idle)).collect();
    let (mut events, mut invoked, mut stale) = (Vec::new(), 0, shape.stale);
    while let Some((mut process, client)) = clients.swap_remove_back(rng.index(clients.len())) {
        let next = match client {
            Client::Idle if invoked == shape.operations => continue,
            Client::Idle => {
                invoked += 1;
                let key = rng.index(store.len());
                let request = draw(&mut rng, shape.mix, key, &store[key], invoked as i64);
                events.push((process, Event::Invoke(request.clone())));
                Client::Invoked(key, request)
            }
            Client::Invoked(key, request) => {
                let info = rng.below(1000) < shape.info;
                let after = KeyValue.step(&store[key], &request, None);
                let end = match (&request, &after) {
                    _ if info => Event::Info,
                    (_, None) => Event::Fail,
                    (Request::Read { .. }, _) if stale && invoked > shape.operations / 10 * 9 => {
                        stale = false;
                        Event::Ok(Value::Null)
                    }
                    (Request::Read { .. }, _) => Event::Ok(store[key].clone()),
                    _ => Event::Ok(Value::Null),
                };
                if let Some(after) = after.filter(|_| !info || rng.one_in(2)) {
                    store[key] = after;
                }
                Client::Served(end)
            }
            Client::Served(end) => {
                let gave_up = end == Event::Info;
                events.push((process, end));
                if gave_up {
                    process += shape.clients as i64;
                }
                Client::Idle
            }
        };
        clients.push_back((process, next));
    }
    events
}

fn draw(rng: &mut Rng, mix: Mix, key: usize, current: &Value, serial: i64) -> Request {
    let key = Value::from(format!("k{key}").as_str());
    let (from, value) = match mix {
        Mix::FiveValues => ((rng.below(5) as i64).into(), (rng.below(5) as i64).into()),
        Mix::Unique => (current.clone(), serial.into()),
        Mix::Appends => (Value::Null, format!("w{serial} ").as_str().into()),
    };
    match (mix, rng.below(10)) {
        (_, 0..=3) => Request::Read { key },
        (Mix::Appends, 4..=8) => Request::Append { key, text: format!("a{serial} ").into() },
        (_, 7..) => Request::Write { key, value },
        _ => Request::Cas { key, from, to: value },
    }
}
