//! On small random histories, the checker agrees with trying every order.

use std::collections::VecDeque;

use stepwell_core::Rng;
use stepwell_core::history::{
    Decision, Event, History, KeyValue, Operation, Request, Sequential, Value,
};

/// Whether some order of the operations includes all of `required`.
fn orderable<M: Sequential>(model: &M, state: &M::State, left: &[(&Operation<M>, bool)]) -> bool {
    let before =
        |a: &Operation<M>, b: &Operation<M>| a.response.is_some() && a.completed < Some(b.invoked);
    left.iter().all(|(_, required)| !required)
        || left.iter().any(|&(next, _)| {
            if left.iter().any(|&(other, required)| required && before(other, next)) {
                return false;
            }
            let mut rest = left.to_vec();
            rest.retain(|(other, _)| other.invoked != next.invoked && !before(other, next));
            let state = model.step(state, &next.request, next.response.as_ref());
            state.is_some_and(|state| orderable(model, &state, &rest))
        })
}

fn brute_force<M: Sequential>(model: &M, history: &History<M>, required: &[usize]) -> bool {
    let all = history.operations();
    all.iter().all(|first| {
        let same_key = |it: &Operation<M>| model.key(&it.request) == model.key(&first.request);
        let left = all.iter().enumerate().filter(|(_, it)| !it.failed && same_key(it));
        let left = left.map(|(index, it)| (it, it.response.is_some() && required.contains(&index)));
        orderable(model, &model.initial(), &Vec::from_iter(left))
    })
}

/// Clients of a service that is right but for the odd request that it serves from an old state.
fn history<M: Sequential>(
    model: M,
    rng: &mut Rng,
    draw: impl Fn(&mut Rng, &M::State) -> (M::Request, M::Response),
) -> History<M> {
    let mut states = vec![model.initial()];
    let mut timed = Vec::new();
    let (spread, unanswered) = (rng.between(5, 60), rng.between(2, 12));
    for process in 0..rng.between(1, 9) as i64 {
        let state = &states[if rng.one_in(4) { rng.index(states.len()) } else { states.len() - 1 }];
        let (request, response) = draw(rng, state);
        let next = model.step(state, &request, Some(&response));
        let end = match (rng.one_in(unanswered), next.is_some() != rng.one_in(12)) {
            (true, _) => rng.one_in(2).then_some(Event::Info),
            (false, true) => Some(Event::Ok(response)),
            (false, false) => Some(Event::Fail),
        };
        states.extend(next);
        let instant = 100 + 10 * process as u64;
        timed.push((instant - rng.below(spread), process, Event::Invoke(request)));
        timed.extend(end.map(|end| (instant + rng.below(spread), process, end)));
    }
    timed.sort_by_key(|event| event.0);
    let mut history = History::new(model);
    for (at, (_, process, event)) in (1..).zip(timed) {
        history.push(at, process, event).unwrap();
    }
    history
}

fn agrees<M: Sequential + Copy>(
    model: M,
    draw: impl Fn(&mut Rng, &M::State) -> (M::Request, M::Response),
) {
    const SEEDS: u64 = 4_000;
    let mut failures = 0;
    for seed in 0..SEEDS {
        let mut rng = Rng::new(seed, 0);
        let history = history(model, &mut rng, &draw);
        let all = Vec::from_iter(0..history.operations().len());
        let linearizable = brute_force(&model, &history, &all);
        match history.check() {
            Decision::Linearizable => assert!(linearizable, "seed {seed}: a false pass"),
            Decision::NotLinearizable(conflict) => {
                let told = format!("seed {seed}: {}", history.explain(&conflict, "step"));
                assert!(conflict.minimal, "{told}");
                assert!(!brute_force(&model, &history, &conflict.operations), "{told}");
                for index in 0..conflict.operations.len() {
                    let mut fewer = conflict.operations.clone();
                    fewer.remove(index);
                    assert!(brute_force(&model, &history, &fewer), "not minimal, {told}");
                }
                failures += 1;
            }
            Decision::Unfinished { .. } => panic!("seed {seed} is unfinished"),
        }
        // A budget that runs out at any point gives no wrong answer.
        match history.check_within(rng.below(300)) {
            Decision::Linearizable => assert!(linearizable, "seed {seed}"),
            Decision::NotLinearizable(conflict) => {
                assert!(!brute_force(&model, &history, &conflict.operations), "seed {seed}");
            }
            Decision::Unfinished { .. } => {}
        }
    }
    assert!((SEEDS / 20..SEEDS / 2).contains(&failures), "{failures} failures");
}

fn request(rng: &mut Rng, state: &Value, keys: u64, appends: bool) -> (Request, Value) {
    let values = [Value::Null, 1.into(), "1".into(), "a".into(), "ab".into(), "".into()];
    let value = |rng: &mut Rng| values[rng.index(if appends { 6 } else { 3 })].clone();
    let key = Value::from(rng.below(keys) as i64);
    let request = match rng.below(if appends { 9 } else { 6 }) {
        0..=2 => Request::Read { key },
        3 | 4 => Request::Write { key, value: value(rng) },
        5 => Request::Cas { key, from: state.clone(), to: value(rng) },
        _ => Request::Append { key, text: ["a", "b", "ab", "1", ""][rng.index(5)].into() },
    };
    (request, state.clone())
}

#[test]
fn a_register() {
    agrees(KeyValue, |rng, state| request(rng, state, 1, false));
}

#[test]
fn a_key_with_appends() {
    agrees(KeyValue, |rng, state| request(rng, state, 1, true));
}

#[test]
fn compare_and_sets_that_find_another_value() {
    agrees(KeyValue, |rng, state| match request(rng, state, 1, true) {
        (Request::Write { key, value: from }, _) if rng.one_in(2) && from != *state => {
            (Request::Cas { key, from, to: "a".into() }, Value::Other("false".into()))
        }
        operation => operation,
    });
}

#[test]
fn a_second_key() {
    agrees(KeyValue, |rng, state| match rng.one_in(8) {
        true => request(rng, &Value::Null, 2, true),
        false => request(rng, state, 1, true),
    });
}

#[derive(Clone, Copy)]
pub(crate) struct Queue;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum Call {
    Push(u64),
    Pop,
    Peek,
}

impl Sequential for Queue {
    type State = VecDeque<u64>;
    type Request = Call;
    type Response = Option<u64>;

    fn initial(&self) -> Self::State {
        VecDeque::new()
    }

    fn step(
        &self,
        state: &Self::State,
        call: &Call,
        response: Option<&Option<u64>>,
    ) -> Option<Self::State> {
        let mut state = state.clone();
        let front = match *call {
            Call::Push(item) => {
                state.push_back(item);
                return Some(state);
            }
            Call::Pop => state.pop_front(),
            Call::Peek => state.front().copied(),
        };
        response.is_none_or(|&response| response == front).then_some(state)
    }

    fn is_read(&self, call: &Call) -> bool {
        *call == Call::Peek
    }
}

#[test]
fn a_model_of_the_users_own() {
    agrees(Queue, |rng, state| match rng.below(5) {
        0 | 1 => (Call::Push(rng.below(3)), None),
        2 | 3 => (Call::Pop, state.front().copied()),
        _ => (Call::Peek, state.front().copied()),
    });
}
