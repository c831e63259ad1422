//! What `validate-trace` and `check-schema` print for the sample logs, and for a fault of each kind.

use std::fs;
use std::path::Path;

use stepwell::App;

/// The lines of each node's log.
#[derive(Clone)]
struct Logs(Vec<(String, Vec<String>)>);

fn sample(name: &str) -> Logs {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/recovery").join(name);
    let read = |node: &str| {
        let text = fs::read_to_string(folder.join(node)).ok()?;
        Some((node.to_owned(), text.lines().map(|line| format!("{line}\n")).collect()))
    };
    Logs(["a.out", "b.out", "c.out"].into_iter().filter_map(read).collect())
}

fn quorum() -> Logs {
    sample("quorum")
}

const A: usize = 0;
const B: usize = 1;
const C: usize = 2;

impl Logs {
    /// Replaces `old` in the records of `log` with these sequences.
    fn edit(
        mut self,
        log: usize,
        sequences: impl IntoIterator<Item = usize>,
        old: &str,
        new: &str,
    ) -> Self {
        for sequence in sequences {
            let line = &mut self.0[log].1[sequence + 1];
            assert!(line.contains(old), "{line}");
            *line = line.replacen(old, new, 1);
        }
        self
    }

    /// Keeps the first `records` of `log`.
    fn cut(mut self, log: usize, records: usize) -> Self {
        self.0[log].1.truncate(records + 1);
        self
    }

    fn with(mut self, change: impl FnOnce(&mut Vec<(String, Vec<String>)>)) -> Self {
        change(&mut self.0);
        self
    }

    fn run(&self, arguments: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let mut arguments: Vec<_> = arguments.split(' ').map(std::path::PathBuf::from).collect();
        for (name, lines) in &self.0 {
            fs::write(folder.path().join(name), lines.concat()).unwrap();
            arguments.push(folder.path().join(name));
        }
        let (mut out, mut err) = (vec![], vec![]);
        let status = App::built_in().run(arguments, &mut out, &mut err);
        let text = String::from_utf8([out, err].concat()).unwrap();
        let folder = format!("{}{}", folder.path().display(), std::path::MAIN_SEPARATOR);
        let text = text.replace(&folder, "").replace(&folder.replace('\\', "\\\\"), "");
        format!("{text}(exit status {})", status as u8)
    }

    fn validate(&self) -> String {
        self.run("validate-trace --wait-ms 0 --participants 3")
    }
}

macro_rules! snapshots {
    ($($name:ident: $output:expr;)+) => {$(
        #[test]
        fn $name() {
            let output: String = $output;
            insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!(output) });
        }
    )+};
}

snapshots! {
    valid: quorum().validate();
    valid_as_json: quorum().run("validate-trace --participants 3 --format json");
    valid_but_forked: sample("fork").run("validate-trace");

    record_with_bad_json: quorum().edit(A, [7], r#","node""#, r#" "node""#).validate();
    record_with_a_wrong_type: quorum().edit(A, [1], r#""batch":0"#, r#""batch":"0""#).validate();
    record_with_an_unknown_field: quorum().edit(A, [1], r#""batch""#, r#""round""#).validate();
    record_with_a_missing_field: quorum().edit(A, [7], r#""source":"a","#, "").validate();
    record_that_was_not_written: quorum()
        .with(|logs| logs[B].1.push("[fail ] | Failed to trace recovery-decision-protocol: bad_alloc\n".into()))
        .validate();

    config_in_another_order: quorum().edit(A, [0], r#""a","b""#, r#""b","a""#).validate();
    config_with_a_repeat: quorum().edit(B, [0], r#""c"]"#, r#""b"]"#).validate();
    config_with_no_record: quorum().cut(A, 0).cut(B, 0).cut(C, 0).validate();
    config_with_no_start: quorum().with(|logs| logs.iter_mut().for_each(|log| drop(log.1.remove(1)))).validate();
    config_of_two_runs: quorum()
        .with(|logs| logs.push(("old.out".into(), sample("fork").0.remove(A).1)))
        .validate();

    sequence_of_two_runs: quorum()
        .with(|logs| logs[A].1.extend(sample("wrong-choice").0.remove(A).1))
        .validate();
    sequence_repeated: quorum().edit(A, [2], r#""sequence":2"#, r#""sequence":5"#).validate();
    sequence_with_a_gap: quorum().with(|logs| drop(logs[A].1.remove(9))).validate();

    start_twice: quorum()
        .with(|logs| logs[C].1.extend(quorum().edit(C, [0], r#""sequence":0"#, r#""sequence":12"#).0[C].1.drain(1..2)))
        .validate();
    start_missing: quorum().with(|logs| drop(logs[C].1.remove(1))).edit(C, [10], r#""sequence":11"#, r#""sequence":0"#).validate();
    start_after_a_write: quorum().edit(C, [0], r#""version":23"#, r#""version":30"#).validate();
    commit_order: quorum().edit(B, [12], r#""version":29"#, r#""version":27"#).validate();

    retry_at_two_versions: quorum().edit(A, [13], r#""pre_version":25"#, r#""pre_version":22"#).validate();
    retry_cut_short: quorum().cut(A, 13).validate();
    retry_at_an_unknown_version: quorum().edit(A, [10], r#""version":25"#, r#""version":26"#)
        .edit(A, [15], r#""version":26"#, r#""version":27"#)
        .validate();

    delivery_with_a_log_missing: quorum().with(|logs| drop(logs.remove(C))).validate();
    delivery_with_a_log_cut_short: quorum().cut(B, 13).validate();
    delivery_of_another_txid: quorum().edit(C, [2], "2.21", "2.12").validate();
    delivery_after_a_wrong_first_txid: quorum().edit(A, [1], "2.19", "2.91").validate();
    delivery_of_too_many_copies: quorum().edit(B, [4], r#""source":"a","txid":"2.19""#, r#""source":"c","txid":"2.20""#)
        .edit(B, [5], r#""source":"b","txid":"2.21""#, r#""source":"c","txid":"2.20""#)
        .validate();
    delivery_after_a_wrong_vote: quorum().edit(A, [11], r#""target":"b""#, r#""target":"c""#).validate();

    replay_of_a_wrong_choice: sample("wrong-choice").validate();
    replay_of_a_wrong_choice_as_json: sample("wrong-choice").run("validate-trace --wait-ms 0 --format json");
    replay_of_a_wrong_open_kind: quorum().edit(B, [12], "Quorum", "Failover").validate();
    replay_of_a_changed_txid: quorum().edit(A, [5], "2.19", "2.91").validate();
    replay_of_a_retry_in_joining: quorum()
        .edit(C, 7..11, r#""pre_version":26"#, r#""pre_version":27"#)
        .cut(B, 15)
        .validate();
    replay_of_rejected_gossip: quorum()
        .edit(B, [15], r#""vote_accepted""#, r#""gossip_accepted","txid":"2.20""#)
        .validate();

    scenario_with_too_many_nodes: quorum().run("validate-trace --participants 2");
    scenario_with_too_few_nodes: quorum().run("validate-trace --participants 4 --wait-ms 20");
    scenario_with_a_node_undecided: quorum().cut(C, 11).validate();
    scenario_with_no_opener: quorum().edit(B, [12], r#""open_kind":"Quorum","#, "").validate();
    scenario_with_an_empty_file: quorum()
        .with(|logs| logs.push(("d.out".into(), vec![])))
        .run("validate-trace --wait-ms 0");

    schema_kept: quorum().run("check-schema");
    schema_broken: quorum()
        .edit(A, [1], "2.19", "02.19")
        .edit(A, [15], "true", "false")
        .edit(B, [0], r#""version":24"#, r#""version":0,"colour":"red""#)
        .edit(B, [4], r#""source":"a","#, "")
        .edit(B, [7], r#""vote""#, r#""vote","txid":"2.21""#)
        .edit(C, [1], "}", "")
        .run("check-schema");
}
