//! A node that misbehaves fails its seed, and the sweep goes on.

use stepwell_core::history::Sequential;
use stepwell_core::report::Verdict;
use stepwell_core::sim::{Summary, Sweep, simulate};
use stepwell_core::{Call, Context, Node, NodeId, Time};

use crate::toy::{scenario, seeds};

/// After a second, node 0 does what its settings say.
struct Rogue(String);

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
struct Habit {
    habit: String,
}

impl Node for Rogue {
    type Settings = Habit;
    type Message = ();
    type Timer = ();
    type Event = ();

    fn start(settings: &Habit, cx: &mut Context<Self>) -> Self {
        assert!(settings.habit != "stillborn", "no start");
        cx.after(Time::secs(1 + cx.id() as u64), ());
        Self(settings.habit.clone())
    }

    fn receive(&mut self, _: NodeId, _: &(), _: &mut Context<Self>) {}

    fn request(&mut self, call: &Call, cx: &mut Context<Self>) {
        cx.reply(call.id, 0);
    }

    fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
        match self.0.as_str() {
            _ if cx.id() > 0 => cx.emit(()),
            "panic" => panic!("out of cheese"),
            "freeze" => _ = cx.after(Time::ZERO, ()),
            "multiply" => (0..2).for_each(|_| _ = cx.after(Time::millis(1), ())),
            "hang" => loop {
                std::thread::park();
            },
            "hoard" => {
                cx.after(Time::millis(10), ());
                (0..20_000).for_each(|_| cx.send(1, ()));
            }
            "stray" => cx.send(99, ()),
            "spin" => loop {
                cx.send(0, ());
            },
            "chatter" => {
                cx.after(Time::millis(1), ());
                (0..25).for_each(|_| cx.send(1, ()));
            }
            "rearm" => {
                cx.after(Time::micros(10), ());
                let distant = cx.after(Time::secs(3_600), ());
                cx.cancel(distant);
            }
            _ => {}
        }
    }
}

fn sweep(habit: &str, keep_going: bool) -> Summary {
    let text = format!("nodes = 2\nduration = '3s'\nfaults = []\nsettings.habit = '{habit}'");
    let protocol = simulate::<Rogue>("rogue").always("quiet", move |step| {
        if keep_going && !step.effects.events.is_empty() { Err("it spoke".into()) } else { Ok(()) }
    });
    let sweep = Sweep { scenario: scenario(&text), keep_going, shrink: false, ..seeds(2) };
    protocol.sweep(&sweep).unwrap()
}

#[test]
fn each_misbehaviour_fails_hygiene_in_every_seed() {
    for (habit, expected) in [
        ("panic", "node 0 panicked: out of cheese (core"),
        ("stillborn", "node 0 panicked: no start"),
        ("freeze", "node 0 does not let time advance"),
        ("multiply", "timers and packets are pending"),
        ("stray", "sent to node 99 in a cluster of 2"),
        ("spin", "one step had over"),
    ] {
        let report = sweep(habit, false);
        let [failure] = report.failures.as_slice() else { panic!("{habit}: {report:?}") };
        assert_eq!((failure.property.as_str(), failure.count), ("hygiene", 2));
        assert!(failure.message.contains(expected), "{habit}: {}", failure.message);
    }
}

#[test]
fn the_story_of_frozen_time_shows_the_timer_that_is_set_with_no_delay() {
    let story = sweep("freeze", false).to_string();
    assert!(story.contains("sets tick to fire in 0s"), "{story}");
}

#[test]
fn a_node_that_panics_as_it_restarts_keeps_no_other_down() {
    struct Torn;
    impl Node for Torn {
        type Settings = ();
        type Message = ();
        type Timer = ();
        type Event = ();

        fn start(_: &(), cx: &mut Context<Self>) -> Self {
            assert!(cx.id() > 0 || cx.life() == 0);
            Self
        }

        fn receive(&mut self, _: NodeId, _: &(), _: &mut Context<Self>) {}

        fn timer(&mut self, _: &(), _: &mut Context<Self>) {}
    }
    let protocol = simulate::<Torn>("torn").eventually("up", Time::secs(5), |cluster| {
        if cluster.nodes().count() == 2 { Ok(()) } else { Err("they are down".into()) }
    });
    let script = "nodes = 3\nfaults = [{ kind = 'restart', at = '1s', nodes = [0, 1, 2] }]";
    let sweep = Sweep { scenario: scenario(script), expect: vec!["hygiene".into()], ..seeds(1) };
    let summary = protocol.sweep(&sweep).unwrap();
    assert_eq!((summary.failures.len(), summary.expected.len()), (0, 1), "{summary}");
}

#[test]
fn cancelled_timers_are_no_flood() {
    let report = sweep("rearm", false);
    assert!(report.failures.is_empty() && !report.to_string().contains("hit a limit"), "{report}");
}

#[test]
fn what_a_fault_holds_back_is_no_flood() {
    for fault in ["kind = 'delay', rate = '100%', by = '1m'", "kind = 'pause', nodes = [1]"] {
        let text = format!(
            "nodes = 2\nduration = '12s'\nfaults = [{{ {fault} }}]\nsettings.habit = 'chatter'"
        );
        let sweep = Sweep { scenario: scenario(&text), shrink: false, ..seeds(1) };
        let report = simulate::<Rogue>("rogue").sweep(&sweep).unwrap();
        assert_eq!(report.verdict, Verdict::Pass, "{report:?}");
    }
}

#[test]
fn a_panic_hides_no_later_failure_from_a_run_that_keeps_going() {
    let report = sweep("panic", true);
    let names: Vec<_> = report.failures.iter().map(|failure| &failure.property).collect();
    assert_eq!(names, ["hygiene", "quiet"]);
}

#[test]
fn a_property_that_panics_fails_the_seed() {
    let protocol = simulate::<Rogue>("rogue").always("asserts", |_| panic!("not so"));
    let report = protocol.sweep(&seeds(2)).unwrap();
    assert!(report.failures[0].message.starts_with("a checker panicked: not so"));
}

#[test]
fn a_run_that_reaches_a_limit_is_no_pass() {
    let protocol = simulate::<Rogue>("rogue").eventually("never", Time::MAX, |_| Err("no".into()));
    let report = protocol.sweep(&seeds(2)).unwrap();
    assert_eq!(report.verdict, Verdict::Unfinished);
    assert!(report.to_string().contains("2 seeds hit a limit"), "{report}");
}

#[test]
fn a_run_that_would_exhaust_memory_stops_at_a_limit() {
    let text = "nodes = 2\nduration = '9s'\nlatency = { min = '1ms', max = '1ms' }
        faults = [{ kind = 'pause', nodes = [1] }]\nsettings.habit = 'hoard'";
    let summary =
        simulate::<Rogue>("rogue").sweep(&Sweep { scenario: scenario(text), ..seeds(1) }).unwrap();
    assert!(summary.to_string().contains("pending timers and packets"), "{summary}");
}

#[test]
fn a_step_that_never_returns_ends_the_process_with_its_seed_and_node() {
    const NAME: &str = "hygiene::a_step_that_never_returns_ends_the_process_with_its_seed_and_node";
    if std::env::var_os("HANG").is_some() {
        let text = "nodes = 2\nfaults = []\nsettings.habit = 'hang'";
        let rogue = simulate::<Rogue>("rogue").round(Time::secs(1));
        stepwell_core::sim::Test::new(&rogue).scenario(text).seeds(7..8).run();
    }
    hangs(NAME, "in seed 7, a step of node 0, or its check, has not returned");
}

#[test]
fn a_sequential_model_that_never_returns_ends_the_process() {
    const NAME: &str = "hygiene::a_sequential_model_that_never_returns_ends_the_process";
    #[derive(Clone)]
    struct Stuck;
    impl Sequential for Stuck {
        type State = ();
        type Request = u8;
        type Response = u8;

        fn initial(&self) {}

        fn step(&self, (): &(), _: &u8, _: Option<&u8>) -> Option<()> {
            loop {
                std::thread::park();
            }
        }

        fn is_read(&self, _: &u8) -> bool {
            true
        }
    }
    if std::env::var_os("HANG").is_some() {
        let rogue = simulate::<Rogue>("rogue").round(Time::secs(1)).clients(Stuck, |_, _| 0);
        rogue.sweep(&seeds(1)).unwrap();
    }
    hangs(NAME, "has not returned for 20 s");
}

/// Runs a test again with `HANG` set, and requires that the watchdog ends it with these words.
#[track_caller]
fn hangs(test: &str, words: &str) {
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    let output = again.args(["--exact", test]).env("HANG", "1").output().unwrap();
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(error.contains(words), "{error}");
    assert_eq!(output.status.code(), Some(2));
}
