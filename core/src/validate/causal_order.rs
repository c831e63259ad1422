//! Puts causes before their effects. A replay waits only for what the model needs, so it may take
//! a step before the one that its record names as the cause.

use std::collections::BTreeSet;

use crate::run::Run;

/// Holds each step back until its cause is placed, and otherwise keeps the order. Where steps wait
/// in a circle, the first loses its cause.
pub(super) fn sort(run: &mut Run) {
    let count = run.steps.len();
    // What waits for each step, and for how many steps each waits.
    let (mut followers, mut awaited) = (vec![vec![]; count], vec![0; count]);
    let mut latest = vec![None; run.nodes.len()];
    for (at, step) in run.steps.iter().enumerate() {
        let previous = match step.node {
            Some(node) => Vec::from_iter(latest[node].replace(at)),
            None => latest.iter().flatten().copied().collect(),
        };
        for earlier in previous.into_iter().chain(step.cause) {
            followers[earlier].push(at);
            awaited[at] += 1;
        }
    }
    let mut ready = BTreeSet::new();
    ready.extend((0..count).filter(|&at| awaited[at] == 0));
    let (mut positions, mut rest) = (vec![None; count], 0..count);
    for position in 0..count {
        let stuck = || rest.find(|&at| positions[at].is_none());
        let Some(at) = ready.pop_first().or_else(stuck) else { break };
        positions[at] = Some(position);
        for &follower in &followers[at] {
            awaited[follower] -= 1;
            if awaited[follower] == 0 && positions[follower].is_none() {
                ready.insert(follower);
            }
        }
    }
    run.renumber(|at| positions[at]);
    let mut steps = Vec::from_iter(positions.iter().zip(run.steps.drain(..)));
    for (position, step) in &mut steps {
        step.cause.take_if(|&mut cause| Some(cause) >= **position);
    }
    tiny_sort::stable::sort_by_key(&mut steps, |(position, _)| **position);
    run.steps = steps.into_iter().map(|(_, step)| step).collect();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::{RecordedStep, Violation};

    /// Each step is its node and its cause. Gives the old positions and new causes, in the new order.
    fn sorted(steps: &[(usize, Option<usize>)]) -> (Vec<(String, Option<usize>)>, Option<usize>) {
        let step = |(at, &(node, cause)): (usize, &_)| RecordedStep {
            node: Some(node),
            cause,
            text: at.to_string(),
            ..RecordedStep::default()
        };
        let mut run = Run {
            nodes: vec![String::new(); 2],
            steps: steps.iter().enumerate().map(step).collect(),
            violations: vec![Violation { step: Some(0), ..Violation::default() }],
            ..Run::default()
        };
        sort(&mut run);
        (
            run.steps.into_iter().map(|step| (step.text, step.cause)).collect(),
            run.violations[0].step,
        )
    }

    #[test]
    fn an_effect_waits_for_its_cause_and_holds_back_its_node() {
        let order = vec![("2".into(), None), ("0".into(), Some(0)), ("1".into(), None)];
        assert_eq!(sorted(&[(0, Some(2)), (0, None), (1, None)]), (order, Some(1)));
    }

    #[test]
    fn a_circle_loses_one_cause_and_no_step() {
        let order = vec![("0".into(), None), ("1".into(), Some(0))];
        assert_eq!(sorted(&[(0, Some(1)), (1, Some(0))]), (order, Some(0)));
    }
}
