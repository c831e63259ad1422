//! Nothing passes vacuously, and the binary behaves as a command should.

use std::process::Stdio;

use crate::{Finished, Sandbox};

#[test]
fn a_job_that_cannot_be_done_exits_with_2_and_names_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("empty.toml", "");
    for (arguments, cause) in [
        ("", "Usage"),
        ("simulate", "--seed"),
        ("simulate --seeds 5..5", "is empty"),
        ("simulate --seeds 9..5", "is reversed"),
        ("simulate --seeds 5..", "has no end"),
        ("simulate --seeds 1-5", "not a range"),
        ("simulate --seed 18446744073709551615", "the highest seed"),
        ("simulate --seed 1 --seeds 0..5", "cannot be used with"),
        ("simulate --for 0s", "above zero"),
        ("simulate --seed 1 --nodes 0", "at least one node"),
        ("simulate --seed 1 --nodes 1000000", "over the limit"),
        ("simulate --seeds 0..9 --jobs 0", "--jobs"),
        ("simulate --seeds 0..9 --shard 0/2", "out of range"),
        ("simulate --seeds 0..9 --shard 3/2", "out of range"),
        ("simulate --seeds 0..2 --shard 1/3", "too few seeds"),
        ("simulate --seeds 0..9 --shard 1/2 --fail-fast", "cannot be used with"),
        ("simulate --seed 1 --junit a --html a", "both name a"),
        ("simulate --seed 1 --bug none", "unknown bug \"none\""),
        ("simulate --seed 1 --scenario none", "unknown scenario \"none\""),
        ("simulate --seed 1 --scenario none.toml", "none.toml: No such file"),
        ("simulate --seed 1 --scenario .", "Is a directory"),
        ("simulate --seed 1 --scenario empty.toml", "empty.toml is empty"),
        ("simulate --seed 1 --protocol none", "unknown protocol \"none\""),
        ("simulate --seed 1 --subject none", "unknown subject \"none\""),
        ("replay none.toml", "none.toml: No such file"),
        ("replay empty.toml", "empty.toml: it has no [failure]"),
        ("merge none.json", "none.json: No such file"),
        ("merge empty.toml", "empty.toml: not a whole report"),
        ("man none", "unknown subcommand"),
    ] {
        let Finished { status, out, err } = sandbox.run(arguments);
        assert!(status == 2 && out.is_empty() && err.contains(cause), "{arguments}: {out}{err}");
    }
}

#[test]
fn a_report_that_cannot_be_written_exits_with_2_after_the_verdict() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    for (arguments, verdict) in [
        ("--seed 1 --junit file/report.xml", "pass: "),
        ("--seed 1 --html file/run.html", "pass: "),
        ("--seeds 0..99 --fail-fast --no-shrink --bug double-tick --out file", "fail: "),
        ("--seeds 0..99 --fail-fast --no-shrink --bug double-tick --emit-logs file", "fail: "),
    ] {
        let Finished { status, out, err } = sandbox.run(&format!("simulate {arguments}"));
        assert!(status == 2 && out.contains(verdict) && err.contains("file"), "{arguments}: {err}");
    }
}

#[test]
fn each_subcommand_has_an_example_and_a_manual_page() {
    let sandbox = Sandbox::new();
    let help = sandbox.run("--help").out;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(names.len() > 5, "{help}");
    for name in names.into_iter().filter(|&name| name != "help") {
        assert!(sandbox.run(&format!("{name} --help")).out.contains(&format!("  stepwell {name}")));
        assert!(sandbox.run(&format!("man {name}")).out.contains(".SH SYNOPSIS"));
        assert!(sandbox.run("completions bash").out.contains(name));
    }
}

#[test]
fn colour_is_only_for_those_who_want_it() {
    let coloured = |variables: &[&str]| {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command("--help");
        command.env_clear().envs(variables.iter().map(|name| (name, "1")));
        command.output().unwrap().stdout.contains(&0x1b)
    };
    assert!(coloured(&["CLICOLOR_FORCE"]));
    assert!(!coloured(&[]) && !coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn a_closed_pipe_leaves_the_verdict_as_it_is() {
    for (arguments, status) in [
        ("simulate --seed 1 --log-level trace", 0),
        ("simulate --seeds 0..99 --fail-fast --no-shrink --bug double-tick", 1),
        ("completions zsh", 0),
    ] {
        let (sandbox, (reader, writer)) = (Sandbox::new(), std::io::pipe().unwrap());
        drop(reader);
        let mut command = sandbox.command(arguments);
        command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(status), "{arguments}");
    }
}
