//! A program that misbehaves fails its seed, with the cause.

use crate::Sandbox;

const SMALL: &str =
    "[settings]\nwithin = '2s'\nlimits = { instructions = 20000000, output_mib = 9 }";

#[test]
#[ignore = ".ci/wasm runs it"]
fn each_way_to_misbehave_fails_its_own_rule() {
    for (bug, rule, cause) in [
        ("trap", "guest/trap", "`unreachable` instruction executed\nIn abort"),
        ("stack", "guest/trap", "call stack exhausted"),
        ("bad-pointer", "guest/trap", "out of bounds"),
        ("exit", "guest/exit", "status 3\nOn standard error:\n  last \\u{1b}[2J\u{fffd} words"),
        ("return", "guest/exit", "status 0"),
        ("loop", "guest/endless-loop", "ran 20000000 instructions without waiting"),
        ("clock-loop", "guest/endless-loop", "limits.instructions"),
        ("yield-loop", "guest/endless-loop", "sched_yield"),
        ("entropy-loop", "guest/endless-loop", "limits.instructions"),
        ("fill-loop", "guest/endless-loop", "limits.instructions"),
        ("memory", "guest/memory", "over 256 MiB"),
        ("long-line", "guest/output", "over 8 MiB to standard output"),
        ("slow-flood", "guest/output", "over 9 MiB in all"),
        ("text", "guest/message", "logs belong on standard error"),
        ("not-utf8", "guest/message", "not UTF-8"),
        ("array", "guest/message", "no JSON object"),
        ("no-body", "guest/message", "missing field `body`"),
        ("no-such-node", "guest/message", "`dest` is neither"),
        ("no-such-client", "guest/message", "c999, which asked nothing"),
        ("wrong-type", "guest/message", "not with `echo_ok`"),
        ("wrong-payload", "echo/payload", "but sent \"other\""),
        ("drops", "echo/unanswered", "has not echoed"),
        ("errors", "answers", "unless with an error"),
        ("short-sleeps", "answers", "has answered none"),
        ("asleep", "answers", "has answered none"),
    ] {
        let sandbox = Sandbox::with_c("echo", bug);
        sandbox.write("small.toml", SMALL);
        let failure = sandbox.fails("echo", "--seed 0 --scenario small.toml --no-shrink", rule);
        assert!(failure["message"].as_str().unwrap().contains(cause), "{bug}: {failure:#}");
        let again = sandbox.run(&format!("replay {}", failure["repro"].as_str().unwrap()));
        assert!(again.status == 1 && !again.out.contains('\u{1b}'), "{bug}: {}", again.out);
    }
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn the_default_limits_stop_a_loop_and_a_flood() {
    for (bug, rule) in [("loop", "guest/endless-loop"), ("log-flood", "guest/output")] {
        let sandbox = Sandbox::with_c("echo", bug);
        sandbox.write("quiet.toml", "faults = []");
        sandbox.fails("echo", "--seed 0 --scenario quiet.toml --no-shrink", rule);
    }
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn a_node_that_fails_has_crashed_and_the_sweep_goes_on() {
    let report = Sandbox::with_c("echo", "trap").passes("echo", "--seeds 0..9 --expect guest", &[]);
    assert_eq!(report["expected"][0]["count"], 9);
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn a_busy_wait_ends() {
    Sandbox::with_c("echo", "busy").passes("echo", "--seeds 0..3", &["echo"]);
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn a_loop_that_polls_its_input_and_the_clock_is_not_endless() {
    let sandbox = Sandbox::with_c("echo", "polls");
    let request = r#"{ at = '2s', node = 0, request = '{"type": "echo", "echo": "a"}' }"#;
    let script = format!("nodes = 2\nduration = '3s'\nfaults = []\nrequests = [{request}]");
    sandbox.write("small.toml", &format!("{script}\n{SMALL}"));
    sandbox.passes("echo", "--seed 0 --scenario small.toml", &["echo"]);
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn a_dropped_request_fails_even_if_answers_is_excluded() {
    let sandbox = Sandbox::with_c("echo", "drops");
    sandbox.write("small.toml", &format!("exclude = ['answers']\n{SMALL}"));
    sandbox.fails("echo", "--seed 0 --scenario small.toml --no-shrink", "echo/unanswered");
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn a_service_of_maelstrom_is_refused_by_name() {
    let done = Sandbox::with_c("echo", "service").sweep("echo", "--seeds 0..5");
    assert!(done.status == 2 && done.out.contains("service seq-kv"), "{}", done.out);
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn standard_error_shows_as_text_and_repeats_from_the_seed() {
    let sandbox = Sandbox::with_c("echo", "noisy");
    let run = |seed| {
        let options = format!("--seed {seed} --story all --log-level info --html run.html");
        let done = sandbox.sweep("echo", &options);
        [done.out, done.err]
    };
    let first = run(1);
    for text in &first {
        assert!(text.contains("stderr: <b>\\u{1b}[2J\u{fffd}</b> ") && !text.contains('\u{1b}'));
    }
    // The page knows standard error by this.
    assert!(sandbox.read("run.html").contains(r#""logs":["INFO stderr: \u003cb>"#));
    let drawn = |[story, _]: &[String; 2]| story.split("</b> ").nth(1).unwrap()[..8].to_owned();
    assert_eq!(run(1), first);
    assert_ne!(drawn(&run(2)), drawn(&first));
}
