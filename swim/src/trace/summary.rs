//! Says what a valid run showed, and what it did not.

use stepwell_core::text::{count, list};

use super::lanes::Lanes;
use super::script::Tally;
use crate::SimulatedSwim;
use crate::check::properties;
use crate::spec::{JUSTIFIED_DEATH, JUSTIFIED_INCARNATION, MONOTONIC_VIEW};

pub(super) fn summary(run: &Lanes<'_>, tally: &Tally) -> Vec<String> {
    let lives: usize = run.lanes.iter().map(|lane| lane.lives).sum();
    let mut lines =
        vec![format!("{} with {}", count(run.lanes.len(), "node"), count(lives, "start"))];
    match run.lanes.iter().map(|lane| lane.unended.len()).sum() {
        0 => {}
        unended => lines[0] += &format!("; {unended} had no end record (killed, or still running)"),
    }
    let judged = [
        (MONOTONIC_VIEW, tally.replacements, "change"),
        (JUSTIFIED_INCARNATION, tally.raises, "raise"),
        (JUSTIFIED_DEATH, tally.deaths, "death"),
    ];
    let (held, idle): (Vec<_>, Vec<_>) = judged.into_iter().partition(|&(_, times, _)| times > 0);
    let held =
        held.into_iter().map(|(name, times, noun)| format!("{name} ({})", count(times, noun)));
    let others = properties::<SimulatedSwim>().into_iter().map(|property| property.name);
    let verdicts = [
        ("held", list(held)),
        ("not exercised", list(idle.into_iter().map(|(name, ..)| name))),
        (
            "logs cannot judge",
            list(others.filter(|&other| judged.iter().all(|each| each.0 != other))),
        ),
    ];
    let told = verdicts.into_iter().filter(|(_, names)| !names.is_empty());
    lines.extend(told.map(|(verdict, names)| format!("{verdict}: {names}")));
    lines
}

pub(super) fn warnings(run: &Lanes<'_>, tally: &Tally) -> Vec<String> {
    let torn = run.store.torn.keys().next().map(|first| {
        let (records, line) = (count(run.store.torn.len(), "half-written record"), first.line());
        let log =
            run.writer(*first).map_or("a log".to_owned(), |node| format!("node {node}'s log"));
        format!("left out {records}, the first on line {line} of {log}")
    });
    let unseen = (tally.unseen > 0).then(|| {
        let starts = count(tally.unseen, "start");
        format!("{JUSTIFIED_INCARNATION} cannot be judged after {starts} with no `incarnation`")
    });
    torn.into_iter().chain(unseen).collect()
}
