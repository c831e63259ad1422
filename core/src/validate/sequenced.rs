//! The easy path: each record is one action, and each node numbers its records.

use std::fmt::Debug;

use serde::de::DeserializeOwned;

use super::{
    Check, Finality, Judgement, Problem, Recording, Script, Trace, Turn, check_sequence, replay,
};
use crate::logs::{Format, LineId, MAX_NODES, RecordError, parse};
use crate::run::{State, Step};
use crate::text::count;
use crate::{Model, NodeId};

type Action<R> = <<R as Sequenced>::Model as Model>::Action;
type Effects<R> = <<R as Sequenced>::Model as Model>::Effects;

/// A record that is one action of one node. [`InSequence`] validates logs of them.
///
/// ```
/// use stepwell_core::logs::Format;
/// use stepwell_core::validate::{Check, InSequence, Sequenced, Validation, Verdict};
/// use stepwell_core::{Enabled, Model, NodeId};
///
/// /// Each node keeps a sum.
/// struct Sums(Vec<u64>);
///
/// impl Model for Sums {
///     type Action = (NodeId, u64);
///     type Effects = ();
///     type Observation<'a> = u64;
///     fn enabled(&self, _: &(NodeId, u64)) -> Enabled { Enabled::Yes }
///     fn step(&mut self, &(node, add): &(NodeId, u64), _: &mut ()) { self.0[node] += add }
///     fn observe(&self, node: NodeId) -> u64 { self.0[node] }
/// }
///
/// #[derive(Debug, serde::Deserialize)]
/// struct Record { node: NodeId, sequence: u64, add: u64, sum: u64 }
///
/// impl Sequenced for Record {
///     const FORMAT: Format = Format::new("sums", "SUM_TRACE");
///     type Model = Sums;
///     fn position(&self) -> (NodeId, u64) { (self.node, self.sequence) }
///     fn model(&self, nodes: usize) -> Sums { Sums(vec![0; nodes]) }
///     fn action(&self) -> (NodeId, u64) { (self.node, self.add) }
///     fn compare(&self, model: &Sums, _: &(), check: &mut Check) {
///         check.field("sum", model.observe(self.node), self.sum);
///     }
/// }
///
/// # let folder = tempfile::tempdir()?;
/// # let log = folder.path().join("0.log");
/// std::fs::write(&log, r#"INFO SUM_TRACE {"node":0,"sequence":0,"add":2,"sum":3}"#)?;
/// let report = Validation::of([log]).run(&mut InSequence::<Record>::default())?.report;
/// assert_eq!(report.verdict, Verdict::Invalid);
/// assert!(report.text().contains("expected 2, recorded 3"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Sequenced: DeserializeOwned + Debug {
    /// How these records appear in logs.
    const FORMAT: Format;
    /// The model that they drive.
    type Model: Model;

    /// The node that wrote it, and its place among that node's records, from 0. The second is
    /// taken to be a field called `sequence`.
    fn position(&self) -> (NodeId, u64);

    /// The model before any action. `self` is the first record of the lowest node, which may say
    /// how the run was configured. `nodes` covers every node that has a record or is expected to,
    /// and the model must have at least that many.
    fn model(&self, nodes: usize) -> Self::Model;

    /// The action that it records.
    fn action(&self) -> Action<Self>;

    /// Compares the record with the model after its action, and checks properties.
    fn compare(&self, model: &Self::Model, effects: &Effects<Self>, check: &mut Check);

    /// Its action in words, for reports and the page. For a model of messages, use
    /// [`Step::of`], which gives the page its arrows.
    fn describe(&self, _effects: Option<&Effects<Self>>) -> Step {
        Step { text: format!("{self:?}"), ..Step::default() }
    }

    /// A node's state, for the page.
    fn state(_model: &Self::Model, _node: NodeId) -> State {
        State::default()
    }
}

/// The [`Trace`] of any [`Sequenced`] record.
pub struct InSequence<R> {
    nodes: Vec<Vec<(R, LineId)>>,
}

impl<R> Default for InSequence<R> {
    fn default() -> Self {
        Self { nodes: vec![] }
    }
}

impl<R: Sequenced> Trace for InSequence<R> {
    fn format(&self) -> Format {
        R::FORMAT
    }

    fn read(&mut self, record: &str, place: LineId) -> Result<(), RecordError> {
        let record: R = parse(record)?;
        let (node, _) = record.position();
        if node >= MAX_NODES {
            return Err(RecordError::too_many_nodes());
        }
        if node >= self.nodes.len() {
            self.nodes.resize_with(node + 1, Vec::new);
        }
        self.nodes[node].push((record, place));
        Ok(())
    }

    fn judge(&mut self, expected: Option<usize>, recording: &mut Recording) -> Judgement {
        let mut problems = vec![];
        for (node, records) in self.nodes.iter_mut().enumerate() {
            records.sort_by_key(|(record, _)| record.position().1);
            let sequences = records.iter().map(|(record, place)| (record.position().1, *place));
            problems.extend(check_sequence(&node.to_string(), sequences));
        }
        let firsts: Vec<_> = self.nodes.iter().filter_map(|records| records.first()).collect();
        let participants = firsts.len();
        let Some((first, _)) = firsts.first() else { return Judgement::default() };
        let nodes = self.nodes.len().max(expected.unwrap_or(0).min(MAX_NODES));
        let mut model = first.model(nodes);
        let miscount = expected.filter(|&expected| expected != participants).map(|expected| {
            let found = count(participants, "node");
            let message = format!("the logs have {found}, and --participants is {expected}");
            match firsts.get(expected) {
                Some((_, place)) => {
                    Problem::invalid("scenario", message).cite(*place, "node", "one node too many")
                }
                None => Problem::incomplete("scenario", message),
            }
        });
        problems.extend(miscount);
        let replayed = replay(self, &mut model, recording);
        // Until every node has shown up, the model may be of the wrong size.
        let sized = expected.is_some();
        problems.extend(replayed.problem(self).map(|problem| match problem.finality {
            Finality::Final if !sized => Problem { finality: Finality::Provisional, ..problem },
            _ => problem,
        }));
        Judgement {
            actions: replayed.actions,
            observations: replayed.observations,
            participants,
            problem: problems.into_iter().min_by_key(|problem| problem.finality),
            ..Judgement::default()
        }
    }
}

impl<R: Sequenced> Script for InSequence<R> {
    type Model = R::Model;

    fn names(&self) -> Vec<String> {
        (0..self.nodes.len()).map(|node| node.to_string()).collect()
    }

    fn action(&self, turn: Turn) -> Option<Action<R>> {
        let (record, _) = self.nodes[turn.node].get(turn.index)?;
        // What follows a gap cannot be judged yet.
        (record.position().1 == turn.index as u64).then(|| record.action())
    }

    fn places(&self, turn: Turn) -> Vec<LineId> {
        vec![self.nodes[turn.node][turn.index].1]
    }

    fn after(&mut self, turn: Turn, model: &R::Model, effects: &Effects<R>, check: &mut Check) {
        check.observed(1);
        self.nodes[turn.node][turn.index].0.compare(model, effects, check);
    }

    fn describe(&self, turn: Turn, _: &Action<R>, effects: Option<&Effects<R>>) -> Step {
        self.nodes[turn.node][turn.index].0.describe(effects)
    }

    fn state(&self, model: &R::Model, node: NodeId) -> State {
        R::state(model, node)
    }
}
