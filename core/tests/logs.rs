//! The standard log format: a register with a leased cache, simulated, hosted and validated.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stepwell_core::logs::LineId;
use stepwell_core::report::{PropertyStatus, Verdict};
use stepwell_core::sim::{Nodes, Output, Seeds, Setup, Simulation, Step, Sweep, World, simulate};
use stepwell_core::trace::{Finality, Logger, Logs};
use stepwell_core::validate::{Validated, Validation};
use stepwell_core::{Context, Enabled, Host, Input, Node, NodeId, NodeLog, State, Time};

/// Node 0 counts up, by a random step each second, and tells the others.
#[derive(Default)]
struct Replica {
    value: u64,
}

#[derive(Clone, Copy, Debug)]
enum Timer {
    Write,
    Read,
}

#[derive(Serialize, Deserialize)]
struct Disk(u64);

impl From<&Replica> for Disk {
    fn from(replica: &Replica) -> Self {
        Self(replica.value)
    }
}

impl From<Disk> for Replica {
    fn from(Disk(value): Disk) -> Self {
        Self { value }
    }
}

impl Node for Replica {
    type Settings = ();
    type Message = u64;
    type Timer = Timer;
    /// The value that a read returned.
    type Event = u64;

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        Self::default().restart(&(), cx)
    }

    fn restart(self, _: &(), cx: &mut Context<Self>) -> Self {
        if cx.id() == 0 {
            cx.every(Time::secs(1), Timer::Write);
        } else {
            cx.after(Time::millis(500), Timer::Read);
        }
        self
    }

    fn receive(&mut self, _: NodeId, value: &u64, _: &mut Context<Self>) {
        self.value = self.value.max(*value);
    }

    fn timer(&mut self, timer: &Timer, cx: &mut Context<Self>) {
        match timer {
            Timer::Read => cx.emit(self.value),
            Timer::Write => {
                self.value += 1 + cx.rng().below(1_000);
                cx.broadcast(self.value);
            }
        }
    }

    fn describe(&self) -> State {
        State::new("up").field("value", self.value)
    }
}

fn register(log: NodeLog<Replica>) -> Simulation<Nodes<Replica>> {
    simulate::<Replica>("register").sizes(2..=3).logs(log)
}

/// Also claims that no read is stale by more than 100 ms.
fn fresh() -> Simulation<Nodes<Replica>> {
    let mut written = (0, Time::ZERO);
    register("TRACE".into()).always("fresh-reads", move |step| {
        let now = step.world.now();
        if let Some(&(_, value)) = step.effects.sends.first() {
            written = (value, now);
        }
        match step.effects.events[..] {
            [read] if read < written.0 && now > written.1 + Time::millis(100) => {
                Err(format!("a read is stale by {}", now - written.1))
            }
            _ => Ok(()),
        }
    })
}

const START: Input<u64, Timer> = Input::Start { new_identity: false };

fn host(id: NodeId, log: &mut Vec<u8>) -> Host<Replica, &mut Vec<u8>> {
    Host::new("TRACE", Setup { settings: &(), nodes: 2, seed: 7 }, id, log)
}

/// Node 0 writes at 1 s, and node 1, which never hears of it, reads at `read_at`.
fn logs(read_at: u64, common_clock: bool) -> String {
    let mut log = vec![];
    for (id, timer, at) in [(1, Timer::Read, read_at), (0, Timer::Write, 1_000)] {
        let mut host = host(id, &mut log);
        if common_clock {
            host = host.common_clock();
        }
        host.step(Time::ZERO, START).unwrap();
        host.step(Time::millis(at), Input::Timer(timer)).unwrap();
    }
    String::from_utf8(log).unwrap()
}

fn validate(protocol: &Simulation<Nodes<Replica>>, log: &str) -> Validated {
    let records = log.lines().map(|line| line.strip_prefix("TRACE ").unwrap());
    protocol.validate_records((1..).map(|line| LineId::new(0, line)).zip(records), None).unwrap()
}

/// The finality, the rule, the line and the message of what is wrong.
fn problem(log: &str) -> (Finality, String, u64, String) {
    let problem = validate(&fresh(), log).problem.expect(log);
    (
        problem.finality,
        problem.violation.rule,
        problem.citations[0].line.line(),
        problem.violation.message,
    )
}

#[test]
fn the_logs_of_every_simulated_run_are_valid() {
    for log in ["TRACE".into(), NodeLog::with_stored::<Disk>("TRACE")] {
        let (protocol, folder) = (register(log), tempfile::tempdir().unwrap());
        let output = Output { logs: Some(folder.path().into()), ..Output::default() };
        let sweep = Sweep { output, ..Sweep::new(Seeds::new(0, 150).unwrap()) };
        assert!(protocol.sweep(&sweep).unwrap().faults.values().all(|it| it.seeds > 0));
        for seed in 0..150 {
            let validated =
                protocol.validate_logs(&Validation::of([folder.path().join(seed.to_string())]));
            let report = validated.unwrap().report();
            assert_eq!(report.verdict, Verdict::Pass, "seed {seed}: {}", report.text());
        }
    }
}

#[test]
fn a_property_follows_a_common_clock() {
    assert_eq!(
        validate(&fresh(), &logs(900, true)).properties["fresh-reads"].status,
        PropertyStatus::Held
    );
    let stale = (Finality::Final, "fresh-reads".into(), 2, "a read is stale by 250ms".into());
    assert_eq!(problem(&logs(1_250, true)), stale);
}

#[test]
fn a_property_that_needs_what_logs_lack_is_not_judged() {
    let protocol =
        fresh().eventually("settles", Time::ZERO, |_| Err("no".into())).always("sane", |_| Ok(()));
    let replayed = validate(&protocol, &logs(1_250, false));
    let reason = |name: &str| replayed.properties[name].not_judged.as_deref();
    assert_eq!(replayed.problem, None);
    assert_eq!(reason("fresh-reads"), Some("the logs declare no common clock"));
    assert_eq!(reason("settles"), Some("logs do not say which faults were in force"));
    assert_eq!(replayed.properties["sane"].status, PropertyStatus::Held);
}

#[test]
fn a_timer_must_be_set_and_due() {
    let (finality, rule, line, message) = problem(&logs(900, true).replace("Read", "Write"));
    assert_eq!((finality, &*rule, line), (Finality::Final, "timer", 2));
    assert!(message.ends_with("timer Write fires, but it is not set"), "{message}");
    assert!(problem(&logs(400, false)).3.ends_with("timer Read fires 100ms early"));
}

#[test]
fn a_state_or_a_send_that_the_node_would_not_give_is_rejected() {
    let log = logs(900, true);
    let (_, rule, line, message) = problem(&log.replacen(r#""value":"0""#, r#""value":"5""#, 1));
    assert_eq!((&*rule, line), ("replay", 1));
    assert!(
        message.ends_with("`state` as value 5 on start, but the model expects value 0"),
        "{message}"
    );
    assert!(problem(&log.replace(r#""sends":[[1,"#, r#""sends":[[1,9"#)).3.contains("`sends`"));
    assert_eq!(problem(&log.replace(r#""seed":7"#, r#""seed":8"#)).1, "replay");
}

#[test]
fn a_state_may_be_spelt_in_any_way_but_holds_only_strings() {
    let with = |state| logs(900, true).replacen(r#"{"phase":"up","value":"0"}"#, state, 1);
    assert_eq!(validate(&fresh(), &with(r#"{ "value": "\u0030", "phase": "up" }"#)).problem, None);
    let (_, rule, line, _) = problem(&with(r#"{"phase":"up","value":0}"#));
    assert_eq!((&*rule, line), ("record", 1));
}

#[test]
fn a_step_that_differs_is_recorded_as_its_log_has_it() {
    let run = |log: String| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("log"), log).unwrap();
        let job = Validation { record: true, ..Validation::of([folder.path()]) };
        fresh().validate_logs(&job).unwrap().run.unwrap()
    };
    let log = logs(900, true);
    let steps = run(log.replacen(r#""value":"0""#, r#""value":"5""#, 1)).steps;
    let step = steps.iter().find(|step| step.stop.is_some()).unwrap();
    assert_eq!(step.change.as_ref().unwrap().fields, [("value".into(), Some("5".into()))]);

    let steps = run(log.replace(r#""sends":[[1,"#, r#""sends":[[1,9"#)).steps;
    let step = steps.iter().find(|step| step.stop.is_some()).unwrap();
    assert_eq!(step.sends[0].text, format!("9{}", step.expected.as_ref().unwrap().sends[0].text));
}

#[test]
fn a_receive_needs_a_send_that_is_not_later() {
    let receiving = |value: Option<u64>, at| {
        let mut log = vec![];
        let mut writer = host(0, &mut log).common_clock();
        writer.step(Time::ZERO, START).unwrap();
        let sent = writer.step(Time::secs(1), Input::Timer(Timer::Write)).unwrap().sends[0].1;
        let mut reader = host(1, &mut log).common_clock();
        reader.step(Time::ZERO, START).unwrap();
        reader
            .step(Time::millis(at), Input::Receive { from: 0, message: value.unwrap_or(sent) })
            .unwrap();
        let problem = validate(&fresh(), str::from_utf8(&log).unwrap()).problem;
        problem.map(|problem| (problem.finality, problem.violation.rule))
    };
    assert_eq!(receiving(None, 1_000), None);
    assert_eq!(receiving(None, 999), Some((Finality::Final, "clock".into())));
    assert_eq!(receiving(Some(0), 1_001), Some((Finality::Incomplete, "delivery".into())));
}

#[test]
fn a_restart_needs_its_stored_state_or_its_earlier_life() {
    let restarted = |log: NodeLog<Replica>| {
        let (setup, mut text) = (Setup { settings: &(), nodes: 2, seed: 7 }, vec![]);
        let host = Host::new(log, setup, 1, &mut text);
        host.restarting(3, Replica { value: 42 }).unwrap().step(Time::ZERO, START).unwrap();
        let validated = validate(&register(log), str::from_utf8(&text).unwrap());
        assert!(validated.warnings.contains(&"no log has node 1 before life 3".to_owned()));
        validated.problem.map(|it| it.finality)
    };
    assert_eq!(restarted(NodeLog::with_stored::<Disk>("TRACE")), None);
    assert_eq!(restarted("TRACE".into()), Some(Finality::Incomplete));
}

#[test]
fn a_checker_that_panics_fails_the_logs() {
    let protocol = register("TRACE".into()).always("asserts", |_| panic!("not so"));
    let problem = validate(&protocol, &logs(900, true)).problem.unwrap();
    assert!(problem.violation.message.contains("a checker panicked: not so"));
}

/// The log of node 1, which starts once for each of `lives` and does nothing else.
fn lives(lives: &[u32]) -> String {
    let mut log = vec![];
    host(1, &mut log).step(Time::ZERO, START).unwrap();
    for &life in lives {
        let mut host = host(1, &mut log).restarting(life, Replica::default()).unwrap();
        host.step(Time::ZERO, START).unwrap();
    }
    String::from_utf8(log).unwrap()
}

#[test]
fn a_life_must_follow_the_one_before() {
    assert_eq!(validate(&fresh(), &lives(&[1, 2])).problem, None);
    let missing = (Finality::Incomplete, "start".into(), 3, "no log has life 2 of node 1".into());
    assert_eq!(problem(&lives(&[1, 3])), missing);
    let afresh = problem(&lives(&[1]).replace(r#""restart":true"#, r#""restart":false"#));
    assert_eq!((afresh.0, &*afresh.1, afresh.2), (Finality::Final, "start", 2));
}

#[test]
fn a_node_neither_goes_back_in_time_nor_acts_while_paused() {
    let after_start = |first, at| {
        let mut log = vec![];
        let mut host = host(1, &mut log);
        host.step(Time::ZERO, START).unwrap();
        host.step(Time::secs(2), first).unwrap();
        host.step(Time::secs(at), Input::Timer(Timer::Read)).unwrap();
        problem(str::from_utf8(&log).unwrap()).3
    };
    assert_eq!(after_start(Input::Resume, 1), "the clock of node 1 runs backwards");
    assert_eq!(after_start(Input::Pause, 3), "node 1 acts while it is paused");
}

#[test]
fn nodes_must_agree_on_whether_their_clock_is_common() {
    let log = logs(900, true).replacen(r#"clock":true"#, r#"clock":false"#, 1);
    let records = log.lines().map(|line| (LineId::new(0, 1), &line["TRACE ".len()..]));
    let error = fresh().validate_records(records, None).unwrap_err();
    assert!(error.to_string().contains("`common_clock` differs"), "{error}");
}

#[test]
fn a_failure_whose_message_has_the_time_is_no_pass() {
    let protocol =
        register("TRACE".into()).always("no-reads", |step| match step.effects.events[..] {
            [] => Ok(()),
            _ => Err(format!("a read at {}", step.world.now())),
        });
    let problem = validate(&protocol, &logs(900, false)).problem.unwrap();
    assert_eq!((problem.finality, &*problem.violation.rule), (Finality::Incomplete, "no-reads"));
}

/// Node `i` holds a lease from `10 i + 1` to `10 i + 3` seconds, and tells of it with a large number
/// and a fraction. It panics when it is asked to leave.
struct Lessee(bool);

#[expect(clippy::disallowed_types, reason = "users' messages have floats")]
impl Node for Lessee {
    type Settings = ();
    type Message = (u128, f64, u8);
    type Timer = bool;
    type Event = ();

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        cx.after(Time::secs(10 * cx.id() as u64 + 1), true);
        cx.after(Time::secs(10 * cx.id() as u64 + 3), false);
        Self(false)
    }

    fn receive(&mut self, _: NodeId, _: &Self::Message, _: &mut Context<Self>) {}

    fn timer(&mut self, &holds: &bool, cx: &mut Context<Self>) {
        self.0 = holds;
        cx.broadcast((1 << 100, 0.026_000_000_000_000_002, 77));
    }

    fn enabled(&self, input: &Input<Self::Message, bool>) -> Enabled {
        match input {
            Input::Timer(false) if !self.0 => Enabled::not_yet("release", "it holds no lease"),
            _ => Enabled::Yes,
        }
    }

    fn leave(&mut self, _: &mut Context<Self>) {
        panic!("no way out");
    }
}

fn lessee(id: NodeId, log: &mut Vec<u8>) -> Host<Lessee, &mut Vec<u8>> {
    Host::new("TRACE", Setup { settings: &(), nodes: 2, seed: 7 }, id, log)
}

/// The logs of two leases, of which the first ends only if its node is not `killed`.
fn leases(common_clock: bool, killed: bool) -> String {
    let mut log = vec![];
    for id in 0..2 {
        let host = lessee(id, &mut log);
        let mut host = if common_clock { host.common_clock() } else { host };
        host.step(Time::ZERO, Input::Start { new_identity: false }).unwrap();
        host.step(Time::secs(10 * id as u64 + 1), Input::Timer(true)).unwrap();
        if !killed || id == 1 {
            host.step(Time::secs(10 * id as u64 + 3), Input::Timer(false)).unwrap();
        }
    }
    String::from_utf8(log).unwrap()
}

fn broken_rule(log: &str) -> Option<String> {
    let protocol = simulate::<Lessee>("lease").logs("TRACE").always("one-holder", |step| {
        let holders = step.model.nodes().filter(|(_, node)| node.0).count();
        if holders > 1 { Err("two hold it".into()) } else { Ok(()) }
    });
    let records = log.lines().map(|line| (LineId::new(0, 1), &line["TRACE ".len()..]));
    protocol.validate_records(records, None).unwrap().problem.map(|it| it.violation.rule)
}

#[test]
fn leases_that_follow_each_other_do_not_overlap() {
    assert_eq!(broken_rule(&leases(false, false)), None);
    assert_eq!(broken_rule(&leases(true, true)), None);
    let late_release = leases(true, false).replace(r#""time_us":3000000"#, r#""time_us":12000000"#);
    assert_eq!(broken_rule(&late_release).as_deref(), Some("one-holder"));
}

#[test]
fn a_failure_after_a_gap_in_a_log_waits_for_the_missing_record() {
    let (mut log, start) = (vec![], Input::Start { new_identity: false });
    let mut first = lessee(0, &mut log);
    first.step(Time::ZERO, start).unwrap();
    for (at, input) in [(1, Input::Timer(true)), (3, Input::Timer(false)), (4, Input::Pause)] {
        first.step(Time::secs(at), input).unwrap();
    }
    let log = String::from_utf8(log).unwrap();
    let second = leases(false, false);
    let lines = log.lines().filter(|line| !line.contains(r#""timer":"false""#));
    let lines = lines.chain(second.lines().filter(|line| line.contains(r#""node":1"#)));
    assert_eq!(broken_rule(&Vec::from_iter(lines).join("\n")).as_deref(), Some("sequence"));
}

#[test]
fn checkers_see_the_crash_of_a_node_that_fell_silent() {
    let protocol = simulate::<Lessee>("lease")
        .logs("TRACE")
        .sometimes("a-crash", |step| matches!(step.action.input, Input::Crash));
    let log = leases(true, true);
    let records = log.lines().map(|line| (LineId::new(0, 1), &line["TRACE ".len()..]));
    let validated = protocol.validate_records(records, None).unwrap();
    assert_eq!(validated.properties["a-crash"].exercised.times, 1);
}

#[test]
fn an_input_that_the_node_does_not_allow_yet_is_invalid() {
    let log = leases(false, true);
    let log = log.replacen(r#""timer":"true""#, r#""timer":"false""#, 1);
    let log = log.replacen(r#""time_us":1000000"#, r#""time_us":3000000"#, 1);
    assert_eq!(broken_rule(&log).as_deref(), Some("release"));
}

#[test]
fn a_message_with_a_large_number_is_compared_whole() {
    let forged = leases(true, false).replacen(",77]", ",78]", 1);
    assert_eq!(broken_rule(&forged).as_deref(), Some("replay"));
}

#[test]
fn a_real_node_that_panics_leaves_invalid_logs() {
    let mut log = vec![];
    let mut host = lessee(0, &mut log);
    host.step(Time::ZERO, Input::Start { new_identity: false }).unwrap();
    let leave = std::panic::AssertUnwindSafe(|| host.step(Time::ZERO, Input::Leave).is_ok());
    assert!(std::panic::catch_unwind(leave).is_err());
    assert_eq!(broken_rule(str::from_utf8(&log).unwrap()).as_deref(), Some("hygiene/panic"));
}

#[test]
fn a_message_that_does_not_fit_in_json_leaves_no_logs_and_fails_no_property() {
    struct Pairs;
    impl Node for Pairs {
        type Settings = ();
        type Message = BTreeMap<(u8, u8), u8>;
        type Timer = ();
        type Event = ();

        fn start(_: &(), cx: &mut Context<Self>) -> Self {
            cx.broadcast(BTreeMap::from([((1, 2), 3)]));
            Self
        }

        fn receive(&mut self, _: NodeId, _: &Self::Message, _: &mut Context<Self>) {}

        fn timer(&mut self, (): &(), _: &mut Context<Self>) {}
    }
    let folder = tempfile::tempdir().unwrap();
    let output = Output { logs: Some(folder.path().into()), ..Output::default() };
    let sweep = Sweep { output, ..Sweep::new(Seeds::new(0, 1).unwrap()) };
    let summary = simulate::<Pairs>("pairs").logs("PAIRS").sweep(&sweep).unwrap();
    assert!(summary.failures.is_empty() && summary.errors[0].contains("key must be a string"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_logger_that_panics_at_the_end_fails_no_property() {
    struct Unfinished;
    impl Logger<Nodes<Replica>> for Unfinished {
        fn step(&mut self, _: &Step<'_, Nodes<Replica>>, _: &mut Logs) {}

        fn finish(&mut self, _: &Nodes<Replica>, _: &World, _: &mut Logs) {
            panic!("no ink");
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let output = Output { logs: Some(folder.path().into()), ..Output::default() };
    let sweep = Sweep { output, ..Sweep::new(Seeds::new(0, 1).unwrap()) };
    let summary = simulate::<Replica>("register").logger(|_| Unfinished).sweep(&sweep).unwrap();
    assert!(summary.failures.is_empty(), "{summary}");
    assert!(summary.errors[0].contains("the end of the run cannot be logged: no ink"));
}
