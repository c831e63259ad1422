//! Tells a path, step by step. It is a shortest one, so every step matters.

use super::Counterexample;
use crate::run::{RecordedStep, Run, StepKind};
use crate::text::{abridged, count};

/// The most steps that are told. The page has them all.
const STEPS: usize = 200;

/// A path that has been taken.
pub(super) struct PathOutcome {
    pub(super) run: Run,
    /// The place of the first step that could not be taken.
    pub(super) stuck_at: Option<usize>,
    /// Whether a node draws in its loop. Only a search can tell if another outcome leads out of that.
    pub(super) draws_in_loop: bool,
}

impl PathOutcome {
    /// The failure of `rule`, if it failed, and the run to draw for it.
    pub(super) fn counterexample(
        &self,
        rule: &str,
        title: String,
    ) -> Option<(Counterexample, Run)> {
        let violation = self.run.violations.iter().find(|it| it.rule == rule)?;
        let steps = &self.run.steps[..violation.step.map_or(0, |last| last + 1)];
        let taken = self.run.omitted_before + steps.iter().filter(|it| it.node.is_some()).count();
        let mut story = lines(steps);
        story.push(format!("After {}, {rule} failed:", count(taken, "step")));
        story.extend(violation.message.lines().map(|line| format!("  {line}")));

        let verdict = format!("{rule} failed: {}", violation.message);
        let mut run = Run { title, verdict, ..self.run.clone() };
        // The start of a loop is no step, so that the page numbers steps as the story does.
        if let Some(at) = steps.iter().position(|step| step.kind == StepKind::Calm) {
            run.steps.remove(at);
            run.renumber(|index| index.checked_sub(usize::from(index >= at)));
            run.loop_after = at.checked_sub(1);
        }
        tiny_sort::stable::sort_by_key(&mut run.violations, |it| it.rule != rule);
        let failure = Counterexample {
            property: violation.property.clone(),
            steps: Some(taken),
            story,
            ..Counterexample::without_path(rule, &violation.message)
        };
        Some((failure, run))
    }
}

/// A step in a few words.
pub(super) fn action(step: &RecordedStep) -> String {
    abridged(&step.headline(None)).into_owned()
}

fn lines(steps: &[RecordedStep]) -> Vec<String> {
    let (mut lines, mut number) = (vec![], 0);
    let skipped = steps.len().saturating_sub(STEPS);
    lines.extend((skipped > 0).then(|| format!("After {}:", count(skipped, "earlier step"))));
    for (index, step) in steps.iter().enumerate() {
        number += usize::from(step.node.is_some());
        if step.kind == StepKind::Calm {
            let is_last = index + 1 == steps.len();
            let rest = if is_last { "nothing more need happen." } else { "this repeats for ever:" };
            lines.push(format!("Then, with no more faults, {rest}"));
        } else if index >= skipped {
            lines.push(format!("{number:>4}  {}", action(step)));
            lines.extend(effects(step).map(|effect| format!("        {}", abridged(&effect))));
        }
    }
    lines
}

fn effects(step: &RecordedStep) -> impl Iterator<Item = String> {
    let lost = step.sends.iter().filter_map(|sent| {
        Some(format!("lost on its way to {} ({}): {}", sent.to, sent.lost?, sent.text))
    });
    step.news(false).into_iter().chain(step.events.iter().cloned()).chain(lost)
}
