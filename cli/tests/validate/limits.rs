//! Input past a stated limit is refused, and input below it needs little memory.
#![cfg(target_os = "linux")]

use crate::{Answer, Folder, sample};

/// Validates what `producer` prints, under a cap on memory and on processor time.
fn capped(folder: &Folder, producer: &str) -> Answer {
    let validate = "stepwell validate-trace --format json --wait-ms 0 -";
    folder.shell(&format!("({producer}) | (ulimit -d 65536; ulimit -t 30; {validate})"))
}

#[test]
fn an_endless_record_is_refused() {
    let answer = capped(&Folder::new(), "printf 'x\\nRDP_TRACE {\"node\":\"'; cat /dev/zero");
    answer.assert_error("<stdin>:2: a record may be at most 1048576 bytes long");
}

#[test]
fn a_deep_record_is_refused() {
    let folder = Folder::new();
    folder.write("deep", format!("RDP_TRACE {{\"node\":{}\n", "[".repeat(100_000)));
    capped(&folder, "cat deep").assert_error("<stdin>:1: a record may nest at most 64 deep");
}

#[test]
fn too_many_locations_are_refused_and_the_most_allowed_are_judged() {
    let folder = Folder::new();
    let start = |locations: usize| {
        let names: Vec<String> = (0..locations).map(|name| name.to_string()).collect();
        let fields = r#""kind":"start","node":"0","sequence":0,"version":1"#;
        folder.write("start", format!("RDP_TRACE {{\"expected_locations\":{names:?},{fields}}}\n"));
        capped(&folder, "cat start")
    };
    start(4096).assert_fails("incomplete", "scenario");
    start(4097).assert_error("<stdin>:1: the logs of a run may name at most 4096 nodes");
}

#[test]
fn a_line_larger_than_memory_streams_past() {
    let folder = Folder::with(sample("quorum"));
    capped(&folder, "cat a.out; head -c 80000000 /dev/zero; cat b.out c.out").assert_valid();
}
