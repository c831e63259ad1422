//! The replayer on a toy: nodes that pass coins to each other.

use std::fs;

use serde::Deserialize;

use super::*;
use crate::check::{Checkers, Findings, OnSteps, Properties, Property, Step};
use crate::logs::{Format, LineId, RecordError, parse};
use crate::report::Verdict;
use crate::run::{MAX_RECORDED_STEPS, RecordedStep, Sent, State, StepKind};
use crate::trace::{Blocked, Citation, Comparison, Problem, Script, Trace, Turn, check_sequence};
use crate::{Enabled, Error, Model, NodeId};

const FORMAT: Format = Format { hint: Some("set COINS=1"), ..Format::new("coins", "COIN") };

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

/// The records of three nodes. Its hints about who waits for whom are all wrong.
#[derive(Default)]
struct Ledger([Vec<(Record, LineId)>; 3]);

impl Trace for Ledger {
    type Model = Coins;

    fn read(&mut self, record: &str, line: LineId) -> Result<(), RecordError> {
        let record: Record = parse(record)?;
        let records = self.0.get_mut(record.node).ok_or(RecordError::too_many(3, "nodes"))?;
        records.push((record, line));
        Ok(())
    }

    fn order(&mut self) -> impl Script<Model = Coins> {
        self.0.iter_mut().for_each(|records| records.sort_by_key(|(record, _)| record.sequence));
        &*self
    }
}

impl Script for &Ledger {
    type Model = Coins;

    fn names(&self) -> Vec<String> {
        (0..3).map(|node| node.to_string()).collect()
    }

    fn participants(&self) -> Vec<(NodeId, Citation)> {
        let firsts = self.0.iter().filter_map(|records| records.first());
        firsts.map(|(record, line)| (record.node, Citation::new(*line, "node", ""))).collect()
    }

    fn model(&self) -> Coins {
        Coins { held: vec![1; 3], in_flight: vec![] }
    }

    fn turns(&self, node: NodeId) -> usize {
        (0..).zip(&self.0[node]).take_while(|(at, (record, _))| record.sequence == *at).count()
    }

    fn lines(&self, turn: Turn) -> Vec<LineId> {
        vec![self.0[turn.node][turn.index].1]
    }

    fn before(&mut self, turn: Turn, _: &mut Coins, _: &mut Comparison) -> Option<(NodeId, Move)> {
        Some((turn.node, self.0[turn.node][turn.index].0.did))
    }

    fn after(
        &mut self,
        turn: Turn,
        model: &Coins,
        _: &(),
        comparison: &mut Comparison,
    ) -> Option<NodeId> {
        comparison.observed(1);
        comparison.field("holds", model.observe(turn.node), self.0[turn.node][turn.index].0.holds);
        None
    }

    fn waits_for(&self, _: Turn) -> Option<NodeId> {
        Some(0)
    }

    fn describe(&self, turn: Turn, effects: Option<&()>) -> RecordedStep {
        let (text, step) = ("coin".to_owned(), RecordedStep::default());
        match self.0[turn.node][turn.index].0.did {
            Move::Take(from) => {
                RecordedStep { kind: StepKind::Receive, from: Some(from), text, ..step }
            }
            Move::Give(to) => {
                let sends = Vec::from_iter(effects.map(|()| Sent { to, text, lost: None }));
                RecordedStep { text: "give".into(), sends, ..step }
            }
        }
    }

    fn state(&self, model: &Coins, node: NodeId, _: Option<Turn>) -> State {
        State::new(model.observe(node))
    }

    fn diagnose(
        &self,
        _: &Coins,
        _: Option<usize>,
        _: Option<Problem>,
        _: &[Blocked],
    ) -> Option<Problem> {
        let numbers =
            |node: NodeId| self.0[node].iter().map(|(record, line)| (record.sequence, *line));
        (0..3).find_map(|node| check_sequence(&node.to_string(), numbers(node)))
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
    let no_hoard = |step: &Step<'_, Coins>, findings: &mut Findings| {
        findings.exercise("no-hoard");
        if step.model.observe(step.action.0) > 2 {
            findings.fail("no-hoard", &[], || "it holds over two coins".to_owned());
        }
    };
    let mut properties = Properties::default();
    let names = properties.declare(vec![Property::always("no-hoard")]);
    let checkers: Checkers<Coins> = vec![(names, Box::new(move |_| Box::new(OnSteps(no_hoard))))];
    validation.run(FORMAT, &mut Replayer::new(Ledger::default(), properties, checkers))
}

fn validate(rows: &[Row]) -> Validated {
    let text: String = rows.iter().map(|row| format!("COIN {}\n", json(row))).collect();
    validate_text(&text, None).unwrap()
}

/// The verdict, the rule and the lines cited.
fn outcome(report: &Validated) -> (Verdict, &str, Vec<u64>) {
    let error = report.error.as_ref().expect("the run is not valid");
    (report.verdict, &error.rule, error.locations.iter().map(|location| location.line).collect())
}

/// A coin goes from node 2 to 1 to 0, and each node is listed before the one that it waits for.
const RELAY: [Row; 4] =
    [(0, 0, "take", 1, 2), (1, 1, "give", 0, 1), (1, 0, "take", 2, 2), (2, 0, "give", 1, 0)];

#[test]
fn nodes_are_interleaved_so_that_causes_come_first() {
    let report = validate(&RELAY).report();
    let text =
        "replayed 4 actions and 4 observations of 3 participants\nheld: no-hoard (4 times)\n";
    assert!(report.text().starts_with(text), "{}", report.text());
    let steps = &report.runs[0].steps;
    let told: Vec<_> = steps.iter().map(|step| (step.source[0].1, step.cause)).collect();
    assert_eq!(told, [(4, None), (3, Some(0)), (2, None), (1, Some(2))]);
    assert_eq!(steps[3].source[0].2, json(&RELAY[0]));
    assert_eq!(steps[3].change.as_ref().unwrap().phase.as_deref(), Some("2"));
    assert_eq!(report.runs[0].comparisons[steps[3].compared.unwrap()], [["holds", "2", "2"]]);
}

#[test]
fn a_failure_is_blamed_and_not_the_nodes_that_wait_for_it() {
    let mut rows = RELAY;
    rows[2].4 = 1;
    let validated = validate(&rows);
    assert_eq!(outcome(&validated), (Verdict::Fail, "replay", vec![3]));
    assert!(validated.clone().report().text().contains("^^^^^^^^^ expected 2, recorded 1"));
    let run = validated.run.unwrap();
    assert_eq!((run.steps.len(), run.violations[0].step), (2, Some(1)));
}

#[test]
fn a_disabled_action_and_a_broken_property_name_their_rules() {
    let twice = validate(&[(0, 0, "give", 0, 0), (0, 1, "give", 0, 0)]);
    assert_eq!(outcome(&twice), (Verdict::Fail, "solvent", vec![2]));
    let hoard =
        [(1, 0, "give", 0, 0), (2, 0, "give", 0, 0), (0, 0, "take", 1, 2), (0, 1, "take", 2, 3)];
    assert_eq!(outcome(&validate(&hoard)), (Verdict::Fail, "no-hoard", vec![4]));
}

#[test]
fn an_action_that_waits_in_vain_is_incomplete_and_ends_the_page() {
    let validated = validate(&[(1, 0, "give", 0, 0), (0, 0, "take", 1, 2), (0, 1, "take", 1, 3)]);
    assert_eq!(outcome(&validated), (Verdict::Incomplete, "delivery", vec![3]));
    let run = validated.run.unwrap();
    assert_eq!((run.steps[2].source[0].1, run.violations[0].step), (3, Some(2)));
}

#[test]
fn a_gap_is_incomplete_and_a_repeat_is_invalid_even_after_one() {
    let gap = [(0, 0, "give", 0, 0), (0, 2, "give", 0, 0)];
    assert_eq!(outcome(&validate(&gap)), (Verdict::Incomplete, "sequence", vec![2, 1]));
    assert_eq!(
        outcome(&validate(&[gap[0], gap[1], gap[1]])),
        (Verdict::Fail, "sequence", vec![3, 2])
    );
}

#[test]
fn the_participants_are_counted() {
    let text: String = RELAY.iter().map(|row| format!("COIN {}\n", json(row))).collect();
    let verdict = |participants| validate_text(&text, Some(participants)).unwrap().verdict;
    assert_eq!([2, 3, 4].map(verdict), [Verdict::Fail, Verdict::Pass, Verdict::Incomplete]);
}

#[test]
fn logs_with_no_record_get_the_hint_and_an_empty_page() {
    let validated = validate_text("hello\n", Some(1)).unwrap();
    assert_eq!(outcome(&validated), (Verdict::Incomplete, "config", vec![]));
    assert!(validated.clone().report().text().contains("set COINS=1"));
    assert!(validated.run.unwrap().steps.is_empty());
}

#[test]
fn any_bad_record_is_shown_with_no_control_character() {
    let long = format!("{{\"node\":\"{}\"}}", "東\u{9b}".repeat(2000));
    for bad in ["", "[0,0,{\"give\":0},0]", "{", "{\"node\":\"\u{7}\r\"}", "{\"é\":\t1é}", &long]
    {
        let validated = validate_text(&format!("COIN {bad}\n"), None).unwrap();
        assert_eq!(outcome(&validated), (Verdict::Fail, "record", vec![1]), "{bad}");
        let text = validated.clone().report().text();
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n') && text.len() < 5000,
            "{text}"
        );
    }
}

#[test]
fn a_node_past_the_limit_is_refused() {
    let refused = validate_text(&format!("COIN {}\n", json(&(3, 0, "give", 0, 0))), None);
    assert!(matches!(refused, Err(Error::Limit(why)) if why.ends_with("at most 3 nodes")));
}

#[test]
fn a_long_run_keeps_the_steps_up_to_its_failure() {
    let juggle = |turn: u64| (0, turn, ["give", "take"][turn as usize % 2], 0, turn % 2);
    let mut rows = Vec::from_iter((0..MAX_RECORDED_STEPS as u64 + 20).map(juggle));
    rows[MAX_RECORDED_STEPS + 10].4 = 2;
    let run = validate(&rows).run.unwrap();
    assert_eq!(
        (run.omitted_before, run.steps.len(), run.omitted_after),
        (12, MAX_RECORDED_STEPS - 1, 0)
    );
    assert_eq!(
        run.steps[run.violations[0].step.unwrap()].source[0].1,
        MAX_RECORDED_STEPS as u64 + 11
    );
}
