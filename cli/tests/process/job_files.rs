//! The scripts of the job files in `deploy/`, under a mock scheduler.
#![cfg(unix)]

use std::fs;
use std::process::Command;

use crate::{BINARY, Finished, Sandbox, root};

/// Puts the mocks in place. With `INTERRUPT`, a shard is stopped as it begins its 30th seed.
const MOCKS: &str = r#"
[ -e stepwell ] || cat >stepwell <<'MOCK'
#!/bin/sh
[ "$1" = merge ] && exec "$BINARY" "$@"
set -- "$@" --protocol recovery --no-shrink $BUG
[ -z "$INTERRUPT" ] && exec "$BINARY" "$@"
rm -f log && mkfifo log
"$BINARY" "$@" --log-level info 2>log &
awk -v pid=$! '/INFO seed/ && ++seeds == 30 { system("kill " pid) }' log
wait $!
MOCK
printf '#!/bin/sh\necho "$@" >>requeued\n' >scontrol
chmod +x stepwell scontrol
PATH=$PWD:$PATH
"#;

const FAILING: &str = "BUG='--bug txids-as-text'";

/// The script of a job file: the whole file, or its one block of YAML text.
fn script(file: &str) -> String {
    let text = fs::read_to_string(root().join("deploy").join(file)).unwrap();
    let Some((_, block)) = text.split_once(" |\n") else { return text };
    let indent = &block[..block.len() - block.trim_start().len()];
    Vec::from_iter(block.lines().map_while(|line| line.strip_prefix(indent))).join("\n")
}

fn shell(sandbox: &Sandbox, variables: &str, script: &str) -> Finished {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{MOCKS}\nexport {variables}\n{script}")]);
    command.env("BINARY", BINARY).current_dir(&sandbox.0).output().unwrap().into()
}

fn slurm(sandbox: &Sandbox, variables: &str, seeds: &str) -> i32 {
    let script = format!("set -- 2 --seeds {seeds}\n{}", script("slurm/sweep.sbatch"));
    shell(sandbox, variables, &script).status
}

fn kubernetes(sandbox: &Sandbox, variables: &str, seeds: &str) -> i32 {
    let variables = format!("{variables} SHARDS=2 SEEDS={seeds}");
    shell(sandbox, &variables, &script("kubernetes/sweep.yaml")).status
}

fn github(sandbox: &Sandbox, variables: &str, seeds: &str) -> i32 {
    let script = script("github/sweep.yml").replace("0..1000000", seeds);
    shell(sandbox, &format!("{variables} SHARDS=2"), &format!("set -e\n{script}")).status
}

#[test]
fn a_shard_that_found_a_failure_is_done_only_if_it_ran_to_its_end() {
    let slurm: fn(&Sandbox, &str, &str) -> i32 = slurm;
    for (task, variables, report) in [
        (slurm, "SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID=1", "shards/7/1.json"),
        (kubernetes, "SWEEP=7 JOB_COMPLETION_INDEX=0", "shards/7/1.json"),
        (github, "SHARD=1", "shard-1.json"),
    ] {
        let sandbox = Sandbox::new();
        let failed = || sandbox.read(report).contains("\"verdict\": \"fail\"");
        assert_eq!(task(&sandbox, &format!("{variables} {FAILING}"), "0..60"), 0);
        assert!(failed(), "{variables}");
        let interrupted = format!("{variables} {FAILING} INTERRUPT=1");
        assert_ne!(task(&sandbox, &interrupted, "0..999999999"), 0);
        assert!(failed(), "{variables}");
        assert_ne!(task(&sandbox, &format!("{variables} BUG='--bug none'"), "0..60"), 0);
    }
}

#[test]
fn slurm_requeues_an_interrupted_shard_a_few_times_and_no_other() {
    let sandbox = Sandbox::new();
    for (task, variables) in
        [(1, "INTERRUPT=1"), (2, "INTERRUPT=1 SLURM_RESTART_COUNT=3"), (2, "BUG='--bug none'")]
    {
        let variables = format!("SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID={task} {variables}");
        assert_eq!(slurm(&sandbox, &variables, "0..999999999"), 2);
    }
    assert_eq!(sandbox.read("requeued"), "requeue 7_1\n");
}

#[test]
fn an_earlier_slurm_sweep_does_not_stand_in_for_a_task_that_never_ran() {
    let sandbox = Sandbox::new();
    let task = |job: &str, task| {
        let variables = format!("SLURM_ARRAY_JOB_ID={job} SLURM_ARRAY_TASK_ID={task}");
        assert_eq!(slurm(&sandbox, &variables, "0..4"), 0);
    };
    let merge = |job| shell(&sandbox, job, "stepwell merge shards/$job/*.json").status;
    [("7", 1), ("7", 2), ("8", 1)].into_iter().for_each(|(job, index)| task(job, index));
    assert_eq!(["job=7", "job=8"].map(merge), [0, 2]);
    task("9 STEPWELL_SWEEP=8", 2);
    assert_eq!(merge("job=8"), 0);
}

#[test]
fn an_earlier_kubernetes_sweep_does_not_stand_in_for_a_pod_that_never_ran() {
    let sandbox = Sandbox::new();
    for (sweep, index) in [("old", 0), ("old", 1), ("new", 0)] {
        let variables = format!("SWEEP={sweep} JOB_COMPLETION_INDEX={index}");
        assert_eq!(kubernetes(&sandbox, &variables, "0..4"), 0);
    }
    let passes = |sweep| shell(&sandbox, sweep, &script("kubernetes/merge.yaml")).status == 0;
    assert_eq!(["SWEEP=old", "SWEEP=new", "SWEEP="].map(passes), [true, false, false]);
}
