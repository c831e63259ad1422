//! Clients and the disk, on a store that node 0 keeps and the others forward to.

use serde::{Deserialize, Serialize};
use stepwell_core::history::{KeyValue, Request, Sequential, Value};
use stepwell_core::logs::LineId;
use stepwell_core::report::{PropertyStatus, Verdict};
use stepwell_core::sim::*;
use stepwell_core::validate::Validation;
use stepwell_core::{Call, Context, Host, Input, Node, NodeId, Rng, Time};

use crate::toy::{is_recorded_run, scenario, seeds};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Bugs {
    unsynced: bool,
    local_reads: bool,
    deaf_after_restart: bool,
    ignores_reads: bool,
    reads_need_a_write: bool,
}

struct Store {
    bugs: Bugs,
    log: Vec<Call>,
    /// Whether this life has taken a write.
    wrote: bool,
}

impl Store {
    fn value(&self, key: &Value) -> Value {
        let requests = self.log.iter().map(Call::request::<Request>).filter(|it| it.key() == key);
        requests.fold(Value::Null, |value, it| KeyValue.step(&value, &it, None).unwrap())
    }
}

impl Node for Store {
    type Settings = Bugs;
    type Message = Call;
    /// The answer to give once a sync has finished.
    type Timer = (u64, Value);
    type Event = ();

    fn start(bugs: &Bugs, cx: &mut Context<Self>) -> Self {
        let mut disk = cx.disk();
        let mut records = serde_json::Deserializer::from_slice(disk.read("log")).into_iter();
        let log = records.by_ref().map_while(Result::ok).collect();
        disk.truncate("log", records.byte_offset());
        Self { bugs: bugs.clone(), log, wrote: false }
    }

    fn request(&mut self, call: &Call, cx: &mut Context<Self>) {
        match call.request() {
            Request::Read { key } if self.bugs.local_reads => cx.reply(call.id, self.value(&key)),
            _ => cx.send(0, call.clone()),
        }
    }

    fn receive(&mut self, _: NodeId, call: &Call, cx: &mut Context<Self>) {
        if self.log.contains(call) || self.bugs.deaf_after_restart && cx.life() > 0 {
            return;
        }
        if !KeyValue.is_read(&call.request()) {
            self.wrote = true;
        } else if self.bugs.ignores_reads || self.bugs.reads_need_a_write && !self.wrote {
            return;
        }
        self.log.push(call.clone());
        cx.disk().append("log", format!("{}\n", serde_json::json!(call)).as_bytes());
        let answer = (call.id, self.value(call.request::<Request>().key()));
        if self.bugs.unsynced {
            self.timer(&answer, cx);
        }
        cx.sync(Time::millis(5), answer);
    }

    fn timer(&mut self, (id, value): &(u64, Value), cx: &mut Context<Self>) {
        cx.reply(*id, value);
    }
}

fn store() -> Simulation<Nodes<Store>> {
    simulate::<Store>("store")
        .sizes(2..=3)
        .without([FaultKind::Replace, FaultKind::Crash, FaultKind::Leave, FaultKind::Absent])
        .clients(KeyValue, KeyValue::workload)
        .answers_within(Time::secs(10))
        .bug("unsynced", |bugs| bugs.unsynced = true)
        .bug("local-reads", |bugs| bugs.local_reads = true)
        .bug("deaf-after-restart", |bugs| bugs.deaf_after_restart = true)
        .logs("STORE")
}

#[test]
fn a_correct_store_is_linearizable_and_makes_progress() {
    let summary = store().sweep(&seeds(60)).unwrap();
    assert_eq!(summary.verdict, Verdict::Pass, "{summary}");
    assert_eq!(summary.properties["progress"].exercised.seeds, 60);
    assert_eq!(summary.properties["linearizability"].status, PropertyStatus::Held);
}

/// The same model, with none of the optional methods.
#[derive(Clone)]
struct OneKey;

impl Sequential for OneKey {
    type State = Value;
    type Request = Request;
    type Response = Value;

    fn initial(&self) -> Value {
        KeyValue.initial()
    }

    fn step(&self, state: &Value, request: &Request, response: Option<&Value>) -> Option<Value> {
        KeyValue.step(state, request, response)
    }

    fn is_read(&self, request: &Request) -> bool {
        KeyValue.is_read(request)
    }
}

pub(crate) fn one_key(rng: &mut Rng, number: u64) -> Request {
    match rng.one_in(2) {
        true => Request::Read { key: "k".into() },
        false => Request::Write { key: "k".into(), value: (number as i64).into() },
    }
}

fn one_key_store() -> Simulation<Nodes<Store>> {
    simulate::<Store>("store").clients(OneKey, one_key)
}

#[test]
fn a_write_that_no_client_reads_is_still_found_lost() {
    let script = r#"nodes = 2
        faults = [{ kind = "replace", nodes = [0], at = "2s" }]
        requests = [{ at = "1s", node = 0, request = '{"write": {"key": "k", "value": 1}}' }]"#;
    let sweep = Sweep { scenario: scenario(script), shrink: false, ..seeds(20) };
    for store in [simulate("store").clients(KeyValue, KeyValue::workload), one_key_store()] {
        let failure = store.sweep(&sweep).unwrap().failures.remove(0);
        assert_eq!((&*failure.rule, failure.count), ("linearizability/order", 20));
        let message = failure.message;
        assert!(message.contains("request 1, ") && !message.contains("process"), "{message}");
    }
}

#[test]
fn the_story_of_a_stale_read_ends_with_its_answer() {
    // After so many operations the history is no longer checked at each answer.
    let requests = (1..=16).map(|at| {
        let (node, request) = match at {
            13 => (1, r#"{"read": {"key": "k"}}"#.to_owned()),
            _ => (0, format!(r#"{{"write": {{"key": "k", "value": {at}}}}}"#)),
        };
        format!("{{ at = '{at}s', node = {node}, request = '{request}' }}")
    });
    let requests = Vec::from_iter(requests).join(", ");
    let script =
        format!("nodes = 2\nfaults = []\nsettings.local_reads = true\nrequests = [{requests}]");
    let sweep = Sweep { scenario: scenario(&script), shrink: false, ..seeds(1) };
    let text = store().sweep(&sweep).unwrap().to_string();
    assert!(text.contains("answers request 13: null") && text.contains("At 14."), "{text}");
    assert!(!text.contains("request 14"), "{text}");
}

#[test]
fn the_crash_that_lost_a_write_is_told_although_dozens_follow() {
    let script = r#"nodes = 2
        settings = { unsynced = true }
        faults = [{ kind = "restart", at = "500ms", when = "write", nodes = [0] }, LATER]
        requests = [{ at = "1s", node = 0, request = '{"write": {"key": "k", "value": 1}}' }]"#;
    let restart = |at| format!("{{ kind = 'restart', at = '{at}s', nodes = [0] }}");
    let script = script.replace("LATER", &Vec::from_iter((2..30).map(restart)).join(", "));
    let sweep = Sweep { scenario: scenario(&script), shrink: false, ..seeds(5) };
    let story = store().sweep(&sweep).unwrap().failures.remove(0).story.join("\n");
    assert!(story.contains("file \"log\" loses"), "{story}");
}

#[test]
fn a_store_that_answers_no_read_fails_and_shows_no_linearizability() {
    let sweep =
        Sweep { scenario: scenario("faults = []\nsettings.ignores_reads = true"), ..seeds(3) };
    for store in [store(), one_key_store().answers_within(Time::secs(10))] {
        let summary = store.sweep(&sweep).unwrap();
        assert!(summary.failures[0].message.starts_with("no read was answered"), "{summary}");
        assert_eq!(summary.properties["linearizability"].status, PropertyStatus::NotExercised);
    }
}

#[test]
fn the_final_reads_use_up_none_of_the_time_for_progress() {
    let store = simulate::<Store>("store")
        .round(Time::secs(1))
        .clients(KeyValue, KeyValue::workload)
        .answers_within(Time::secs(2));
    let script = "nodes = 7\nduration = '10s'\nsettings.reads_need_a_write = true
        faults = [{ kind = 'restart', nodes = [0], at = '9999ms' }]";
    let summary = store.sweep(&Sweep { scenario: scenario(script), ..seeds(5) }).unwrap();
    assert_eq!(summary.verdict, Verdict::Pass, "{summary}");
    assert_eq!(summary.properties["progress"].exercised.seeds, 5);
}

#[test]
fn a_restart_at_each_write_does_not_set_itself_off() {
    let script =
        "nodes = 2\nrequests = []\nfaults = [{ kind = 'restart', when = 'write', times = 64 }]";
    let summary = store().sweep(&Sweep { scenario: scenario(script), ..seeds(1) }).unwrap();
    assert_eq!(summary.faults[&FaultKind::Restart].times, 2);
}

#[test]
fn an_aimed_fault_that_nothing_sets_off_is_named_and_keeps_a_sweep_from_passing() {
    let sweep = |when: &str, count| {
        let script = format!("duration = '1s'\nfaults = [{{ kind = 'pause', when = {when} }}]");
        store().sweep(&Sweep { scenario: scenario(&script), ..seeds(count) }).unwrap()
    };
    for (count, verdict) in [(2, Verdict::Pass), (100, Verdict::Unfinished)] {
        let misspelt = sweep("{ enters = 'x' }", count);
        assert_eq!(misspelt.verdict, verdict);
        assert!(misspelt.to_string().contains("fault 1 (pause) was never set off"), "{misspelt}");
    }
    let right = sweep("'reply'", 100);
    assert!(right.verdict == Verdict::Pass && !right.to_string().contains("set off"), "{right}");
}

#[test]
fn reads_alone_do_not_show_progress() {
    let reads = simulate::<Store>("store")
        .clients(KeyValue, |_, _| Request::Read { key: "a".into() })
        .answers_within(Time::secs(10));
    let quiet = Sweep { scenario: scenario("faults = []"), ..seeds(3) };
    let summary = reads.sweep(&quiet).unwrap();
    assert_eq!(summary.properties["progress"].status, PropertyStatus::NotExercised, "{summary}");
}

#[test]
fn each_bug_shrinks_to_a_few_requests_and_replays() {
    for (bug, rule, size) in [
        ("unsynced", "linearizability/order", "1 request and 1 fault in"),
        ("local-reads", "linearizability/order", "1 request and 0 faults in"),
        ("deaf-after-restart", "progress", "2 nodes, 1 request and 1 fault in"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let (bug, out) = (Some(bug), Some(folder.path().into()));
        let sweep = Sweep { bug, out, fail_fast: true, ..seeds(300) };
        let failure = store().sweep(&sweep).unwrap().failures.remove(0);
        assert!(failure.rule == rule && failure.story[0].contains(size), "{failure:#?}");
        let repro = Document::read(failure.repro.unwrap().as_ref()).unwrap();
        let replay = store().reproduce(&repro, &Reproduce::default()).unwrap();
        assert!(is_recorded_run(&replay));
    }
}

#[test]
fn a_recorded_run_has_its_operations_and_the_writes_that_a_crash_lost() {
    let sweep = Sweep { bug: Some("unsynced"), fail_fast: true, ..seeds(300) };
    let mut summary = store().sweep(&sweep).unwrap();
    let story = summary.to_string();
    let (before, _) = story.split_once("file \"log\" loses").expect(&story);
    assert!(before.contains(" to \"log\" at 0"), "{story}");
    let run = summary.runs.remove(0);
    let lost = Vec::from_iter(run.steps.iter().flat_map(|step| &step.disk));
    assert!(lost.iter().any(|line| line.starts_with("file \"log\" loses")), "{lost:?}");
    let violation = &run.violations[0];
    assert!(!violation.unordered.is_empty());
    for &begin in &violation.unordered {
        let id = run.steps[begin].request.unwrap();
        let end = run.steps.iter().position(|step| step.replies.iter().any(|it| it.0 == id));
        let interval = format!("steps {} to {}", begin + 1, end.unwrap() + 1);
        assert!(violation.message.contains(&interval), "{interval}: {}", violation.message);
    }
}

const STALE_READ: &str = r#"
    nodes = 2
    faults = []
    requests = [
        { at = "1s", node = 0, request = '{"write": {"key": "a", "value": 1}}' },
        { at = "2s", node = 1, request = '{"read": {"key": "a"}}' },
    ]
"#;

/// The failed rule of one seed's logs after an edit, or else the status of `linearizability`.
fn judge_logs(
    text: &str,
    seed: u64,
    edit: impl Fn(&str) -> String,
) -> Result<PropertyStatus, String> {
    let folder = tempfile::tempdir().unwrap();
    let output = Output { logs: Some(folder.path().into()), ..Output::default() };
    let sweep = Sweep { scenario: scenario(text), output, shrink: false, ..seeds(1) };
    store().sweep(&Sweep { seeds: Seeds::one(seed).unwrap(), ..sweep }).unwrap();
    let read = |node| std::fs::read_to_string(folder.path().join(format!("{node}.log"))).unwrap();
    let logs = edit(&(read(0) + &read(1)));
    let records = logs.lines().map(|line| line.strip_prefix("STORE ").unwrap());
    let lines = (1..).map(|line| LineId::new(0, line));
    let replayed = store().validate_records(lines.zip(records), None).unwrap();
    match replayed.problem {
        None => Ok(replayed.properties["linearizability"].status),
        Some(problem) => Err(problem.violation.rule),
    }
}

#[test]
fn logs_are_judged_for_linearizability_only_on_a_common_clock() {
    let buggy = format!("{STALE_READ}\n[settings]\nlocal_reads = true");
    assert_eq!(judge_logs(STALE_READ, 0, str::to_owned), Ok(PropertyStatus::Held));
    assert_eq!(judge_logs(&buggy, 0, str::to_owned), Err("linearizability/order".into()));
    let own_clocks = |logs: &str| logs.replace("\"common_clock\":true", "\"common_clock\":false");
    assert_eq!(judge_logs(&buggy, 0, own_clocks), Ok(PropertyStatus::NotJudged));
    let falsified = |logs: &str| logs.replace("\"response\":1", "\"response\":2");
    assert_eq!(judge_logs(STALE_READ, 0, falsified), Err("replay".into()));
}

#[test]
fn a_message_of_several_lines_keeps_them_in_the_report_of_logs() {
    let folder = tempfile::tempdir().unwrap();
    let output = Output { logs: Some(folder.path().into()), ..Output::default() };
    let buggy = format!("{STALE_READ}\n[settings]\nlocal_reads = true");
    store().sweep(&Sweep { scenario: scenario(&buggy), output, ..seeds(1) }).unwrap();
    let text = store().validate_logs(&Validation::of([folder.path()])).unwrap().report().text();
    assert!(text.contains("the others did:\n") && text.contains("= note: steps"), "{text}");
    // The first record that is cited is the last of the operations that cannot be ordered.
    assert!(text.contains("^ step 6: request 2"), "{text}");
}

#[test]
fn simulated_logs_replay_what_crashes_did_to_the_disk() {
    let crashes = "nodes = 2\nfaults = [{ kind = 'restart', when = 'write', skip = 2, times = 4 }]";
    for seed in 0..5 {
        assert_eq!(judge_logs(crashes, seed, str::to_owned), Ok(PropertyStatus::Held));
    }
}

#[test]
fn a_real_host_refuses_a_node_that_uses_the_simulated_disk() {
    let setup = Setup { settings: &Bugs::default(), nodes: 1, seed: 0 };
    let mut host = Host::<Store, _>::new("STORE", setup, 0, vec![]);
    let error = host.step(Time::ZERO, Input::Start { new_identity: false }).unwrap_err();
    assert!(error.to_string().contains("only simulated"), "{error}");
}

#[test]
fn a_mistaken_request_is_refused() {
    for (old, new, expected) in [
        ("\"read\"", "\"peek\"", "unknown variant `peek`"),
        ("\"a\"}}", "", "a request is JSON"),
        ("node = 1", "node = 2", "there is no node 2"),
        ("faults = []", "duration = '2s'", "the fault phase ends before this"),
    ] {
        let sweep = Sweep { scenario: scenario(&STALE_READ.replace(old, new)), ..seeds(1) };
        let error = store().sweep(&sweep).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
