//! What default settings make of stores that batch, compact, or send nothing until they are asked.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use stepwell_core::history::{KeyValue, Request, Sequential, Value};
use stepwell_core::report::Verdict;
use stepwell_core::sim::*;
use stepwell_core::{Call, Context, Node, NodeId, Rng, Time};

use crate::services::one_key;
use crate::toy::{scenario, seeds};

/// A register that takes all its requests at once, now and then, and answers the last first.
struct Batching(Value, Vec<Call>);

impl Node for Batching {
    type Settings = ();
    type Message = ();
    type Timer = ();
    type Event = ();

    fn start((): &(), cx: &mut Context<Self>) -> Self {
        cx.every(Time::secs(20), ());
        Self(Value::Null, vec![])
    }

    fn request(&mut self, call: &Call, _: &mut Context<Self>) {
        self.1.push(call.clone());
    }

    fn receive(&mut self, _: NodeId, (): &(), _: &mut Context<Self>) {}

    fn timer(&mut self, (): &(), cx: &mut Context<Self>) {
        let answer = |call: Call| {
            self.0 = KeyValue.step(&self.0, &call.request(), None).unwrap();
            (call.id, self.0.clone())
        };
        let answers = Vec::from_iter(std::mem::take(&mut self.1).into_iter().map(answer));
        answers.into_iter().rev().for_each(|(id, value)| cx.reply(id, value));
    }
}

#[test]
fn a_store_that_answers_dozens_of_requests_at_once_is_judged_in_full() {
    let quiet =
        Sweep { scenario: scenario("nodes = 1\nduration = '45s'\nfaults = []"), ..seeds(8) };
    let summary =
        simulate::<Batching>("batching").clients(KeyValue, one_key).sweep(&quiet).unwrap();
    assert!(summary.verdict == Verdict::Pass && summary.counters.is_empty(), "{summary}");
}

#[test]
fn a_check_of_linearizability_may_take_longer_than_a_step() {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    #[derive(Clone)]
    struct Slow;
    impl Sequential for Slow {
        type State = ();
        type Request = Request;
        type Response = Value;

        fn initial(&self) {}

        fn step(&self, (): &(), _: &Request, _: Option<&Value>) -> Option<()> {
            let is_slow = CALLS.fetch_add(1, Ordering::Relaxed) < 22;
            std::thread::sleep(Duration::from_secs(is_slow.into()));
            Some(())
        }

        fn is_read(&self, _: &Request) -> bool {
            false
        }
    }
    let request = r#"{ at = "1s", node = 0, request = '{"read": {"key": "k"}}' }"#;
    let requests = [request; 22].join(", ");
    let script = format!("nodes = 1\nduration = '25s'\nfaults = []\nrequests = [{requests}]");
    let store = simulate::<Batching>("batching").clients(Slow, one_key);
    let summary = store.sweep(&Sweep { scenario: scenario(&script), ..seeds(1) }).unwrap();
    assert!(summary.verdict == Verdict::Pass && CALLS.load(Ordering::Relaxed) >= 22, "{summary}");
}

/// Sends each request to the next node again and again, and is otherwise silent.
struct Retrying;

impl Node for Retrying {
    type Settings = ();
    type Message = ();
    type Timer = ();
    type Event = ();

    fn start((): &(), _: &mut Context<Self>) -> Self {
        Self
    }

    fn request(&mut self, _: &Call, cx: &mut Context<Self>) {
        cx.every(Time::millis(20), ());
    }

    fn receive(&mut self, _: NodeId, (): &(), _: &mut Context<Self>) {}

    fn timer(&mut self, (): &(), cx: &mut Context<Self>) {
        cx.send((cx.id() + 1) % cx.nodes(), ());
    }
}

#[test]
fn the_round_of_a_store_is_that_of_its_retries() {
    let protocol = simulate::<Retrying>("retrying").clients(KeyValue, KeyValue::workload);
    let protocol = protocol.always("brief", |step| match step.world.now() < Time::secs(3) {
        true => Ok(()),
        false => Err("a run of at most 80 rounds of 20 ms goes on".into()),
    });
    let summary = protocol.sweep(&Sweep { scenario: scenario("faults = []"), ..seeds(3) }).unwrap();
    assert!(summary.failures.is_empty(), "{summary}");
}

/// Beats once a round, and minds if a peer comes back after 200 rounds of silence.
struct Forgetful(Vec<Option<Time>>);

impl Node for Forgetful {
    type Settings = ();
    type Message = ();
    type Timer = ();
    type Event = ();

    fn start((): &(), cx: &mut Context<Self>) -> Self {
        cx.every(Time::secs(1), ());
        Self(vec![None; cx.nodes()])
    }

    fn receive(&mut self, from: NodeId, (): &(), cx: &mut Context<Self>) {
        let last = self.0[from].replace(cx.now());
        assert!(last.is_none_or(|last| cx.now() - last < Time::secs(200)));
    }

    fn timer(&mut self, (): &(), cx: &mut Context<Self>) {
        cx.broadcast(());
    }
}

#[test]
fn a_default_sweep_has_outages_of_hundreds_of_rounds() {
    let protocol = simulate::<Forgetful>("forgetful").sizes(2..=2);
    let summary = protocol.sweep(&Sweep { shrink: false, ..seeds(2_000) }).unwrap();
    assert!(summary.failures[0].count >= 10, "{summary}");
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Compaction {
    truncates_early: bool,
}

#[derive(Clone, Debug)]
enum Synced {
    Answer(u64, Value),
    Snapshot,
}

/// Logs each write, and after 100 of them moves the log to the end of another file.
struct Compacting {
    settings: Compaction,
    writes: Vec<(u64, Request)>,
    /// How many of them the other file has.
    moved: usize,
    is_moving: bool,
}

fn line(write: &(u64, Request)) -> Vec<u8> {
    format!("{}\n", serde_json::json!(write)).into_bytes()
}

/// The writes in a file. Whatever follows the last whole one is cut off.
fn recover(file: &str, cx: &mut Context<Compacting>) -> Vec<(u64, Request)> {
    let mut disk = cx.disk();
    let mut records = serde_json::Deserializer::from_slice(disk.read(file)).into_iter();
    let writes = records.by_ref().map_while(Result::ok).collect();
    disk.truncate(file, records.byte_offset());
    writes
}

impl Node for Compacting {
    type Settings = Compaction;
    type Message = ();
    type Timer = Synced;
    type Event = ();

    fn start(settings: &Compaction, cx: &mut Context<Self>) -> Self {
        let (mut writes, log) = (recover("old", cx), recover("log", cx));
        let (moved, last) = (writes.len(), writes.last().map(|(id, _)| *id));
        writes.extend(log.into_iter().filter(|(id, _)| Some(*id) > last));
        Self { settings: settings.clone(), writes, moved, is_moving: false }
    }

    fn request(&mut self, call: &Call, cx: &mut Context<Self>) {
        let write = (call.id, call.request::<Request>());
        if self.is_moving {
            return cx.refuse(call.id);
        }
        let own = self.writes.iter().filter(|(_, it)| it.key() == write.1.key());
        let value =
            own.fold(Value::Null, |value, (_, it)| KeyValue.step(&value, it, None).unwrap());
        if !KeyValue.is_read(&write.1) {
            cx.disk().append("log", &line(&write));
            self.writes.push(write);
        }
        cx.sync(Time::millis(5), Synced::Answer(call.id, value));
        if self.writes.len() >= self.moved + 100 {
            let lines = Vec::from_iter(self.writes[self.moved..].iter().flat_map(line));
            cx.disk().append("old", &lines);
            if self.settings.truncates_early {
                cx.disk().truncate("log", 0);
            }
            (self.moved, self.is_moving) = (self.writes.len(), true);
            cx.sync(Time::millis(5), Synced::Snapshot);
        }
    }

    fn receive(&mut self, _: NodeId, (): &(), _: &mut Context<Self>) {}

    fn timer(&mut self, synced: &Synced, cx: &mut Context<Self>) {
        match synced {
            Synced::Answer(id, value) => cx.reply(*id, value),
            Synced::Snapshot => {
                cx.disk().truncate("log", 0);
                self.is_moving = false;
            }
        }
    }
}

#[test]
fn a_default_sweep_crashes_a_compaction_that_comes_after_a_hundred_writes() {
    let protocol = simulate::<Compacting>("compacting")
        .sizes(1..=1)
        .without([FaultKind::Replace])
        .clients(KeyValue, KeyValue::workload)
        .bug("truncates-early", |settings| settings.truncates_early = true);
    let sweep = Sweep { fail_fast: true, shrink: false, ..seeds(1_000) };
    let broken = protocol.sweep(&Sweep { bug: Some("truncates-early"), ..sweep }).unwrap();
    let failure = broken.failures.first().unwrap_or_else(|| panic!("{broken}"));
    assert_eq!(failure.rule, "linearizability/order");
    let seed = failure.seed.unwrap();
    let correct = protocol.sweep(&Sweep::new(Seeds::new(seed, seed + 1).unwrap())).unwrap();
    assert_eq!(correct.verdict, Verdict::Pass, "{correct}");
}

/// One node that holds every key.
struct Swapping(Vec<(Value, Value)>, Mismatch);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Mismatch {
    #[default]
    Answered,
    Always,
    Refused,
    /// It answers a mismatch and a read, and nothing that would change a value.
    Alone,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Answers {
    mismatch: Mismatch,
}

impl Node for Swapping {
    type Settings = Answers;
    type Message = ();
    type Timer = ();
    type Event = ();

    fn start(answers: &Answers, _: &mut Context<Self>) -> Self {
        Self(vec![], answers.mismatch)
    }

    fn request(&mut self, call: &Call, cx: &mut Context<Self>) {
        let request: Request = call.request();
        let held = self.0.iter().rfind(|it| it.0 == *request.key());
        let held = held.map_or(Value::Null, |it| it.1.clone());
        let is_cas = matches!(request, Request::Cas { .. });
        match KeyValue.step(&held, &request, None) {
            Some(value) if value != held && self.1 == Mismatch::Alone => {}
            Some(value) if !(is_cas && self.1 == Mismatch::Always) => {
                cx.reply(call.id, if is_cas { json!(true) } else { json!(value) });
                self.0.push((request.key().clone(), value));
            }
            _ if self.1 == Mismatch::Refused => cx.refuse(call.id),
            _ => cx.reply(call.id, false),
        }
    }

    fn receive(&mut self, _: NodeId, (): &(), _: &mut Context<Self>) {}

    fn timer(&mut self, (): &(), _: &mut Context<Self>) {}
}

fn swapping(mismatch: &str, workload: fn(&mut Rng, u64) -> Request) -> Summary {
    let store = simulate::<Swapping>("swapping").clients(KeyValue, workload);
    let store = store.round(Time::millis(100)).answers_within(Time::secs(5));
    let script = format!("nodes = 1\nfaults = []\nsettings = {{ mismatch = '{mismatch}' }}");
    store.sweep(&Sweep { scenario: scenario(&script), ..seeds(5) }).unwrap()
}

#[test]
fn a_compare_and_set_may_find_another_value_only_if_there_is_one() {
    let right = swapping("Answered", KeyValue::cas_workload);
    assert_eq!(right.verdict, Verdict::Pass, "{right}");
    let wrong = swapping("Always", KeyValue::cas_workload);
    assert!(wrong.failures[0].message.contains("finds another value"), "{wrong}");
}

#[test]
fn a_compare_and_set_that_finds_another_value_is_progress_unless_it_is_refused() {
    let hopeless = |rng: &mut Rng, _| match rng.one_in(2) {
        true => Request::Cas { key: Value::Null, from: 1.into(), to: 2.into() },
        false => Request::Read { key: Value::Null },
    };
    assert_eq!(swapping("Answered", hopeless).verdict, Verdict::Pass);
    let refused = swapping("Refused", hopeless);
    assert!(refused.failures[0].message.contains("were refused"), "{refused}");
}

#[test]
fn a_store_that_cannot_write_makes_no_progress_by_finding_other_values() {
    let stuck = swapping("Alone", KeyValue::cas_workload);
    assert_eq!((&*stuck.failures[0].rule, stuck.failures[0].count), ("progress", 5), "{stuck}");
}
