//! The replayer on a toy: nodes that pass coins to each other.

use std::fs;

use serde::Deserialize;

use super::*;
use crate::logs::{Format, LineId, MAX_NODES, RecordError};
use crate::run::{MAX_STEPS, Sent, State, Step, StepKind};
use crate::{Enabled, Error, Model, NodeId};

/// Each node starts with one coin.
struct Coins {
    held: Vec<u64>,
    in_flight: Vec<(NodeId, NodeId)>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Move {
    Give(NodeId),
    Take(NodeId),
}

impl Model for Coins {
    type Action = (NodeId, Move);
    type Effects = ();
    type Observation<'a> = u64;

    fn enabled(&self, &(node, action): &(NodeId, Move)) -> Enabled {
        match action {
            Move::Give(_) if self.held[node] == 0 => Enabled::no("solvent", "it has no coin"),
            Move::Take(from) if !self.in_flight.contains(&(from, node)) => {
                Enabled::not_yet("delivery", "no coin is on its way")
            }
            _ => Enabled::Yes,
        }
    }

    fn step(&mut self, &(node, action): &(NodeId, Move), _: &mut ()) {
        match action {
            Move::Give(to) => {
                self.held[node] -= 1;
                self.in_flight.push((node, to));
            }
            Move::Take(from) => {
                let coin = self.in_flight.iter().position(|&coin| coin == (from, node));
                self.in_flight.swap_remove(coin.unwrap());
                self.held[node] += 1;
            }
        }
    }

    fn observe(&self, node: NodeId) -> u64 {
        self.held[node]
    }
}

#[derive(Debug, Deserialize)]
struct Record {
    node: NodeId,
    sequence: u64,
    did: Move,
    holds: u64,
}

impl Sequenced for Record {
    const FORMAT: Format = Format { hint: Some("set COINS=1"), ..Format::new("coins", "COIN") };
    type Model = Coins;

    fn position(&self) -> (NodeId, u64) {
        (self.node, self.sequence)
    }

    fn model(&self, nodes: usize) -> Coins {
        Coins { held: vec![1; nodes], in_flight: vec![] }
    }

    fn action(&self) -> (NodeId, Move) {
        (self.node, self.did)
    }

    fn compare(&self, model: &Coins, _: &(), check: &mut Check) {
        check.field("holds", model.observe(self.node), self.holds);
        if self.holds > 2 {
            check.fail("no-hoard", "it holds over two coins");
        }
    }

    fn describe(&self, effects: Option<&()>) -> Step {
        let (text, step) = ("coin".to_owned(), Step::default());
        match self.did {
            Move::Take(from) => Step { kind: StepKind::Receive, from: Some(from), text, ..step },
            Move::Give(to) => {
                let sends = Vec::from_iter(effects.map(|()| Sent { to, text, lost: None }));
                Step { text: "give".into(), sends, ..step }
            }
        }
    }

    fn state(model: &Coins, node: NodeId) -> State {
        State::new(model.observe(node))
    }
}

/// A record's node, sequence, move, peer and coins held.
type Row = (NodeId, u64, &'static str, NodeId, u64);

fn json(&(node, sequence, did, peer, holds): &Row) -> String {
    format!(r#"{{"node":{node},"sequence":{sequence},"did":{{"{did}":{peer}}},"holds":{holds}}}"#)
}

fn validate_text(text: &str, participants: Option<usize>) -> Result<Validated, Error> {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("all.log");
    fs::write(&log, text).unwrap();
    let validation = Validation { participants, record: true, ..Validation::of([log]) };
    validation.run(&mut InSequence::<Record>::default())
}

fn validate(rows: &[Row]) -> Validated {
    let text: String = rows.iter().map(|row| format!("COIN {}\n", json(row))).collect();
    validate_text(&text, None).unwrap()
}

/// The verdict, the rule and the lines cited.
fn outcome(Validated { report, .. }: &Validated) -> (Verdict, &'static str, Vec<u64>) {
    let error = report.error.as_ref().expect("the run is not valid");
    (report.verdict, error.rule, error.locations.iter().map(|location| location.line).collect())
}

/// A coin goes from node 2 to 1 to 0, and each node is listed before the one that it waits for.
const RELAY: [Row; 4] =
    [(0, 0, "take", 1, 2), (1, 1, "give", 0, 1), (1, 0, "take", 2, 2), (2, 0, "give", 1, 0)];

#[test]
fn nodes_are_interleaved_so_that_causes_come_first() {
    let Validated { report, run } = validate(&RELAY);
    assert_eq!(report.text(), "replayed 4 actions and 4 observations of 3 participants\n");
    let steps = run.unwrap().steps;
    let told: Vec<_> = steps.iter().map(|step| (step.source[0].line, step.cause)).collect();
    assert_eq!(told, [(4, None), (3, Some(0)), (2, None), (1, Some(2))]);
    assert_eq!(steps[3].source[0].text, json(&RELAY[0]));
    assert_eq!((&steps[3].state, steps[3].comparisons.len()), (&Some(State::new(2)), 1));
}

#[test]
fn a_failure_is_blamed_and_not_the_nodes_that_wait_for_it() {
    let mut rows = RELAY;
    rows[2].4 = 1;
    let validated = validate(&rows);
    assert_eq!(outcome(&validated), (Verdict::Invalid, "replay", vec![3]));
    assert!(validated.report.text().contains("^^^^^^^^^ expected 2, recorded 1"));
    let run = validated.run.unwrap();
    assert_eq!((run.passed, run.steps.len(), run.violations[0].step), (false, 2, Some(1)));
}

#[test]
fn a_disabled_action_and_a_broken_property_name_their_rules() {
    let twice = validate(&[(0, 0, "give", 0, 0), (0, 1, "give", 0, 0)]);
    assert_eq!(outcome(&twice), (Verdict::Invalid, "solvent", vec![2]));
    let hoard =
        [(1, 0, "give", 0, 0), (2, 0, "give", 0, 0), (0, 0, "take", 1, 2), (0, 1, "take", 2, 3)];
    assert_eq!(outcome(&validate(&hoard)), (Verdict::Invalid, "no-hoard", vec![4]));
}

#[test]
fn an_action_that_waits_in_vain_is_incomplete_and_ends_the_page() {
    let validated = validate(&[(1, 0, "give", 0, 0), (0, 0, "take", 1, 2), (0, 1, "take", 1, 3)]);
    assert_eq!(outcome(&validated), (Verdict::Incomplete, "delivery", vec![3]));
    let run = validated.run.unwrap();
    assert_eq!((run.steps[2].source[0].line, run.violations[0].step), (3, Some(2)));
}

#[test]
fn a_gap_is_incomplete_and_a_repeat_is_invalid_even_after_one() {
    let gap = [(0, 0, "give", 0, 0), (0, 2, "give", 0, 0)];
    assert_eq!(outcome(&validate(&gap)), (Verdict::Incomplete, "sequence", vec![2, 1]));
    assert_eq!(
        outcome(&validate(&[gap[0], gap[1], gap[1]])),
        (Verdict::Invalid, "sequence", vec![3, 2])
    );
}

#[test]
fn the_participants_are_counted() {
    let text: String = RELAY.iter().map(|row| format!("COIN {}\n", json(row))).collect();
    let verdict = |participants| validate_text(&text, Some(participants)).unwrap().report.verdict;
    assert_eq!([2, 3, 4].map(verdict), [Verdict::Invalid, Verdict::Valid, Verdict::Incomplete]);
}

#[test]
fn logs_with_no_record_get_the_hint_and_an_empty_page() {
    let validated = validate_text("hello\n", Some(1)).unwrap();
    assert_eq!(outcome(&validated), (Verdict::Incomplete, "config", vec![]));
    assert!(validated.report.text().contains("set COINS=1"));
    assert!(validated.run.unwrap().steps.is_empty());
}

#[test]
fn any_bad_record_is_shown_with_no_control_character() {
    let long = format!("{{\"node\":\"{}\"}}", "東\u{9b}".repeat(2000));
    for bad in ["", "[0,0,{\"give\":0},0]", "{", "{\"node\":\"\u{7}\r\"}", "{\"é\":\t1é}", &long]
    {
        let validated = validate_text(&format!("COIN {bad}\n"), None).unwrap();
        assert_eq!(outcome(&validated), (Verdict::Invalid, "record", vec![1]), "{bad}");
        let text = validated.report.text();
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n') && text.len() < 5000,
            "{text}"
        );
    }
}

#[test]
fn a_node_past_the_limit_is_refused() {
    let refused = validate_text(&format!("COIN {}\n", json(&(MAX_NODES, 0, "give", 0, 0))), None);
    assert!(matches!(refused, Err(Error::Limit(why)) if why.ends_with("at most 4096 nodes")));
}

/// Gives a coin to itself and takes it back, over and over, with hints that are all wrong.
struct Juggler {
    turns: usize,
    fails_at: usize,
}

impl Script for Juggler {
    type Model = Coins;

    fn names(&self) -> Vec<String> {
        vec!["watcher".into(), "juggler".into()]
    }

    fn action(&self, Turn { node, index }: Turn) -> Option<(NodeId, Move)> {
        let action = match (node, index) {
            (0, 0) => Move::Take(1),
            (1, _) if index == self.turns => Move::Give(0),
            (1, _) if index < self.turns => [Move::Give(1), Move::Take(1)][index % 2],
            _ => return None,
        };
        Some((node, action))
    }

    fn places(&self, turn: Turn) -> Vec<LineId> {
        vec![LineId::new(0, turn.index as u64 + 1)]
    }

    fn after(&mut self, turn: Turn, _: &Coins, _: &(), check: &mut Check) {
        check.field("fine", true, turn.index != self.fails_at);
    }

    fn describe(&self, _: Turn, _: &(NodeId, Move), _: Option<&()>) -> Step {
        Step::default()
    }

    fn waits_for(&self, _: &(NodeId, Move)) -> Option<NodeId> {
        Some(0)
    }

    fn releases(&self, _: &()) -> bool {
        false
    }
}

impl Trace for Juggler {
    fn format(&self) -> Format {
        Record::FORMAT
    }

    fn read(&mut self, _: &str, _: LineId) -> Result<(), RecordError> {
        Ok(())
    }

    fn judge(&mut self, _: Option<usize>, recording: &mut Recording) -> Judgement {
        let replayed = replay(self, &mut Coins { held: vec![1; 2], in_flight: vec![] }, recording);
        Judgement {
            actions: replayed.actions,
            problem: replayed.problem(self),
            ..Judgement::default()
        }
    }
}

fn juggle(turns: usize, fails_at: usize) -> Validated {
    let log = tempfile::NamedTempFile::new().unwrap();
    fs::write(&log, "COIN {}\n").unwrap();
    let validation = Validation { record: true, ..Validation::of([log.path()]) };
    validation.run(&mut Juggler { turns, fails_at }).unwrap()
}

#[test]
fn wrong_hints_change_no_verdict() {
    let Validated { report, .. } = juggle(4, usize::MAX);
    assert_eq!((report.verdict, report.actions), (Verdict::Valid, 6));
}

#[test]
fn a_long_run_keeps_the_steps_up_to_its_failure() {
    let run = juggle(2 * MAX_STEPS, MAX_STEPS + 10).run.unwrap();
    assert_eq!((run.omitted_before, run.steps.len(), run.omitted_after), (12, MAX_STEPS - 1, 0));
    let failed = &run.steps[run.violations[0].step.unwrap()];
    assert_eq!(failed.source[0].line, MAX_STEPS as u64 + 11);
}
