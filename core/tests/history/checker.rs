//! Explanations, the budget, and large histories.

use stepwell_core::Rng;
use stepwell_core::history::{Decision, Event, History, KeyValue, Request, Sequential, Value};

use crate::against_brute_force::{Call, Queue};

type Events = Vec<(i64, Event<Request, Value>)>;

fn write(value: i64) -> Request {
    Request::Write { key: Value::Null, value: value.into() }
}

fn append(text: &str) -> Request {
    Request::Append { key: Value::Null, text: text.into() }
}

fn done(request: Request) -> Events {
    vec![(0, Event::Invoke(request)), (0, Event::Ok(Value::Null))]
}

fn read(value: impl Into<Value>) -> Events {
    vec![(1, Event::Invoke(Request::Read { key: Value::Null })), (1, Event::Ok(value.into()))]
}

fn history(parts: impl IntoIterator<Item = Events>) -> History<KeyValue> {
    let mut history = History::new(KeyValue);
    for (at, (process, event)) in (1..).zip(parts.into_iter().flatten()) {
        history.push(at, process, event).unwrap();
    }
    history
}

fn explained<M: Sequential>(history: &History<M>) -> String {
    match history.check() {
        Decision::NotLinearizable(conflict) => history.explain(&conflict, "line"),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_stale_read_is_shown_with_the_write_that_it_missed_and_the_one_that_it_saw() {
    let sound = (0..2_000).flat_map(|value| [done(write(value % 5)), read(value % 5)]);
    assert_eq!(
        explained(&history(sound.chain([done(write(0)), read(4)]))),
        "These 2 operations cannot be ordered, whatever the others did:
  lines 8001 to 8002  process 0, write 0
  lines 8003 to 8004  process 1, read 4
What was seen there was written by:
  lines 7997 to 7998  process 0, write 4"
    );
}

#[test]
fn a_write_from_long_ago_still_accounts_for_its_reads() {
    let reads = std::iter::repeat_n(read(1), 3_000);
    let history = history([done(write(1))].into_iter().chain(reads).chain([read(Value::Null)]));
    let Decision::NotLinearizable(conflict) = history.check() else { panic!() };
    assert_eq!((conflict.operations, conflict.sources), (vec![3_000, 3_001], vec![0]));
}

#[test]
fn a_read_that_only_lacks_its_write_nearby_is_no_conflict_alone() {
    let reads = std::iter::repeat_n(read(1), 3_000);
    let parts = [done(write(1))].into_iter().chain(reads).chain([done(write(2)), read(1)]);
    let Decision::NotLinearizable(conflict) = history(parts).check() else { panic!() };
    assert_eq!((conflict.operations, conflict.sources), (vec![3_001, 3_002], vec![0]));
}

#[test]
fn a_lost_append_is_shown_with_those_that_were_seen() {
    let appends = ["a", "b", "c"].map(|text| done(append(text)));
    assert_eq!(
        explained(&history(appends.into_iter().chain([read("ac")]))),
        r#"These 2 operations cannot be ordered, whatever the others did:
  lines 3 to 4  process 0, append "b"
  lines 7 to 8  process 1, read "ac"
What was seen there was written by:
  lines 1 to 2  process 0, append "a"
  lines 5 to 6  process 0, append "c""#
    );
}

#[test]
fn a_read_of_a_failed_write_says_so() {
    let failed = vec![(0, Event::Invoke(write(1))), (0, Event::Fail)];
    assert_eq!(
        explained(&history([failed, read(1)])),
        "No order of the other operations accounts for this one:
  lines 3 to 4  process 1, read 1
What was seen there was written by:
  lines 1 to 2  process 0, write 1 (failed, so it must have no effect)"
    );
}

#[test]
fn a_users_model_has_its_sources_found() {
    let mut history = History::new(Queue);
    let calls = [(Call::Push(1), None), (Call::Push(2), None), (Call::Pop, Some(2))];
    for (at, (call, response)) in (1..).zip(calls) {
        history.push(2 * at - 1, 0, Event::Invoke(call)).unwrap();
        history.push(2 * at, 0, Event::Ok(response)).unwrap();
    }
    let Decision::NotLinearizable(conflict) = history.check() else { panic!() };
    assert_eq!((conflict.operations, conflict.sources), (vec![0, 2], vec![1]));
}

#[test]
fn users_text_cannot_act_on_a_terminal() {
    assert!(
        explained(&history([read("\u{9b}2J\u{202e}")])).ends_with(r#"read "\u{9b}2J\u{202e}""#)
    );
}

#[test]
fn an_unanswered_write_takes_effect_late_but_only_once() {
    let unanswered = vec![(2, Event::Invoke(write(1))), (2, Event::Info)];
    let once = [unanswered, done(write(2)), read(2), read(1)];
    assert_eq!(history(once.clone()).check(), Decision::Linearizable);
    let twice = history(once.into_iter().chain([done(write(3)), read(1)]));
    assert!(matches!(twice.check(), Decision::NotLinearizable(_)));
}

fn at_once(requests: impl Iterator<Item = Request> + Clone) -> Events {
    let ends = (2..).zip(requests.clone()).map(|(process, _)| (process, Event::Ok(Value::Null)));
    (2..).zip(requests.map(Event::Invoke)).chain(ends).collect()
}

#[test]
fn hundreds_of_writes_can_be_open_at_once() {
    let writes = at_once((0..300).map(write));
    assert_eq!(history([writes.clone(), read(77)]).check(), Decision::Linearizable);
    let both = history([writes, read(77), read(78)]);
    assert!(explained(&both).starts_with("These 2 operations"));
}

#[test]
fn more_open_operations_than_the_limit_are_unfinished() {
    let verdict = history([at_once((0..4_097).map(write)), read(-1)]).check();
    assert!(matches!(verdict, Decision::Unfinished { operation: 0, .. }));
}

#[test]
fn a_hard_key_is_unfinished_and_hides_no_failure_on_another() {
    // Each order of the appends fits the read until the last one.
    let texts = (1..=24).map(|length| append(&"a".repeat(length)));
    let hard = [at_once(texts), read("a".repeat(299).as_str())];
    let verdict = history(hard.clone()).check_within(200_000);
    assert_eq!(verdict, Decision::Unfinished { budget: 200_000, operation: 0 });

    let wrong = vec![(0, Event::Invoke(Request::Read { key: 1.into() })), (0, Event::Ok(1.into()))];
    let verdict = history(hard.into_iter().chain([wrong])).check_within(200_000);
    assert!(matches!(verdict, Decision::NotLinearizable(conflict) if conflict.operations == [25]));
}

#[test]
fn of_many_keys_the_first_that_fails_is_reported() {
    let with_wrong = |wrong: &[i64]| {
        let read = |serial: i64| {
            let seen = if wrong.contains(&serial) { 1.into() } else { Value::Null };
            vec![
                (0, Event::Invoke(Request::Read { key: (serial % 50).into() })),
                (0, Event::Ok(seen)),
            ]
        };
        history((0..20_000).map(read)).check()
    };
    assert_eq!(with_wrong(&[]), Decision::Linearizable);
    for (wrong, first) in [(&[19_999][..], 19_999), (&[8, 9, 19_007], 19_007)] {
        let Decision::NotLinearizable(conflict) = with_wrong(wrong) else { panic!() };
        assert_eq!(conflict.operations, [first]);
    }
}

#[test]
fn a_backlog_that_is_answered_nearly_in_order_is_easy_for_any_model() {
    let mut history = History::new(Queue);
    let mut lines = 1..;
    let mut push = |process, event| history.push(lines.next().unwrap(), process, event).unwrap();
    (0..50).for_each(|item| push(item, Event::Invoke(Call::Push(item as u64))));
    // The answers to the first two change places.
    let backwards = || (0..50).rev();
    [48, 49].into_iter().chain(backwards().skip(2)).for_each(|item| push(item, Event::Ok(None)));
    for item in backwards() {
        push(0, Event::Invoke(Call::Pop));
        push(0, Event::Ok(Some(item as u64)));
    }
    assert_eq!(history.check_within(10_000_000), Decision::Linearizable);
}

#[test]
fn an_unanswered_operation_makes_no_state_larger_than_the_history_could() {
    /// Request 0 counts up, and others add to a list. No read of it is possible.
    struct Counter;
    impl Sequential for Counter {
        type State = (u32, Vec<u8>);
        type Request = Option<u8>;
        type Response = ();

        fn initial(&self) -> Self::State {
            (0, vec![])
        }

        fn step(
            &self,
            state: &Self::State,
            request: &Option<u8>,
            _: Option<&()>,
        ) -> Option<Self::State> {
            assert!(state.0 < 20, "the state grows without end");
            match (*request)? {
                0 => Some((state.0 + 1, state.1.clone())),
                item => Some((state.0, [&state.1[..], &[item]].concat())),
            }
        }

        fn is_read(&self, request: &Option<u8>) -> bool {
            request.is_none()
        }
    }
    let mut history = History::new(Counter);
    let mut lines = 1..;
    let mut push = |process, event| history.push(lines.next().unwrap(), process, event).unwrap();
    push(0, Event::Invoke(Some(0)));
    for items in [1..2, 2..6] {
        items.clone().for_each(|item| push(item, Event::Invoke(Some(item as u8))));
        items.for_each(|item| push(item, Event::Ok(())));
    }
    push(9, Event::Invoke(None));
    push(9, Event::Ok(()));
    assert!(matches!(history.check(), Decision::NotLinearizable(_)));
}

/// Operations that take effect in the order of their numbers, with about `open` at once.
fn crowded(seed: u64, open: u64) -> Events {
    let (mut rng, mut state, mut timed) = (Rng::new(seed, 0), Value::Null, vec![]);
    for number in 0..1_000 {
        // Appends may follow a number, and one text may be the end of another.
        let (value, text): (Value, _) = match seed % 2 {
            0 => (number.into(), format!("+{number}").into()),
            _ => (format!("{number}:").as_str().into(), format!("{number};").into()),
        };
        let key = Value::Null;
        let request = match rng.below(8) {
            _ if number == 0 => Request::Write { key, value },
            0..4 => Request::Read { key },
            4 => Request::Write { key, value },
            5 => Request::Cas { key, from: state.clone(), to: value },
            _ => Request::Append { key, text },
        };
        state = KeyValue.step(&state, &request, None).unwrap();
        let instant = 1_000 + number as u64;
        timed.push((instant - rng.below(open), number, Event::Invoke(request)));
        let end = if number > 0 && rng.one_in(10) { Event::Info } else { Event::Ok(state.clone()) };
        timed.push((instant + rng.below(open), number, end));
    }
    timed.sort_by_key(|event| event.0);
    timed.into_iter().map(|(_, process, event)| (process + 2, event)).collect()
}

#[test]
fn any_number_of_clients_is_easy_if_each_value_is_written_once() {
    for seed in 0..10 {
        let verdict = history([crowded(seed, 300)]).check_within(2_000_000);
        assert_eq!(verdict, Decision::Linearizable, "{seed}");
    }
}

/// So many writes and a read of each, all open at once. The reads are answered last.
fn each_read(writes: i64) -> Events {
    let reads = (1..=writes).map(|n| (Request::Read { key: Value::Null }, n.into()));
    let operations = (2..).zip((1..=writes).map(|n| (write(n), Value::Null)).chain(reads));
    let invoked = operations.clone().map(|(process, it)| (process, Event::Invoke(it.0)));
    invoked.chain(operations.map(|(process, it)| (process, Event::Ok(it.1)))).collect()
}

#[test]
fn a_stale_read_is_found_among_dozens_of_writes_that_are_each_read_while_all_are_open() {
    let history = history([done(write(0)), each_read(40), read(0)]);
    let verdict = history.check_within(20_000_000);
    assert!(
        matches!(&verdict, Decision::NotLinearizable(it) if it.operations.len() == 2),
        "{verdict:?}"
    );
}

/// The likely order takes "ab" for one append, where it must be two. Only with so many
/// clients is the first pass costly enough for suspects to be looked for.
#[test]
fn operations_that_spoil_the_likely_order_may_still_have_another() {
    let appends =
        [done(write(-1)), done(append("a")), done(append("b")), read("-1ab"), done(append("ab"))];
    for seed in 0..4 {
        let history = history([crowded(seed, 28)].into_iter().chain(appends.clone()));
        assert_eq!(history.check(), Decision::Linearizable, "{seed}");
    }
}
