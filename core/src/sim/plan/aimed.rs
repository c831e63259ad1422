//! Adds aimed faults to those that a seed drew, and leaves most runs a majority.
//!
//! The windows in which a protocol is weak are short, and open when something has just happened to a
//! node. A run uses them in one or both of two ways. It isolates a node that has news, so that
//! the others go on without that. Or it briefly restarts a node that has made a promise, to see
//! whether it remembers, and may delay messages so that a rival request comes after the restart.
//! Deep bugs need several injections in a row, so most go on throughout the run.
//!
//! Of the other runs, some have power cuts, if nodes use their disks. Some have late messages
//! throughout, so that an answer to one request comes while a node waits for those to the next.

use super::requests::PlannedRequest;
use super::survey::TriggerGroup;
use super::swarm::{USUAL_ROUNDS, rounded, span};
use crate::aim::{Aim, SUSTAINED, Trigger};
use crate::fault::FaultKind::{self, *};
use crate::fault::{Fault, FaultEffect, Packets};
use crate::sim::Latency;
use crate::{Ratio, Rng, Time};

/// The kinds of fault for each strategy, with their weights.
const ISOLATING: &[(FaultKind, usize)] =
    &[(Partition, 4), (Mute, 3), (Cut, 4), (Deaf, 1), (Pause, 1), (Restart, 1)];
const RESTARTING: &[(FaultKind, usize)] = &[(Restart, 12), (Replace, 1)];
const AT_LAST_REQUEST: &[(FaultKind, usize)] =
    &[(Crash, 3), (Restart, 2), (Cut, 2), (Mute, 1), (Deaf, 1), (Partition, 1)];
/// The most triggers that one strategy aims at.
const MAX_AIMED_TRIGGERS: usize = 8;
/// Looking at a step takes time, so in a larger cluster a fault watches only this many nodes.
const WATCHED: usize = 7;

#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    Isolate,
    Restart,
}

impl Strategy {
    fn weight(self, group: &TriggerGroup, is_long: bool) -> usize {
        match (self, &group.triggers[0]) {
            // A short run has so few writes that an aim at all of them hits its compactions too.
            (Self::Restart, Trigger::Rewrite) if is_long => 20,
            (_, Trigger::Rewrite) => 0,
            (Self::Isolate, Trigger::Point(_)) => 18,
            // A node that has just answered a client knows of a commit that the others may not.
            (Self::Isolate, Trigger::Reply) => 8,
            (Self::Isolate, Trigger::Enters(_)) => 5,
            (Self::Restart, _) if group.answers => 20,
            (Self::Restart, Trigger::Point(_)) => 2,
            _ => 1,
        }
    }
}

pub(super) struct Aimer<'a> {
    pub(super) rng: Rng,
    pub(super) kinds: &'a [FaultKind],
    pub(super) nodes: usize,
    pub(super) round: Time,
    pub(super) duration: Time,
    /// One that the faults need, in place of that which was drawn.
    pub(super) latency: Option<Latency>,
}

impl Aimer<'_> {
    pub(super) fn add_aimed_faults(&mut self, faults: &mut Vec<Fault>, triggers: &[TriggerGroup]) {
        for fault in faults.iter_mut().filter(|fault| fault.kind().blocks_links()) {
            fault.in_flight = self.rng.one_in(2);
        }
        // A node that names fault points asks for faults there.
        let has_points =
            u64::from(triggers.iter().any(|group| matches!(group.triggers[0], Trigger::Point(_))));
        if !triggers.is_empty() && self.rng.below(8) < 4 + 3 * has_points {
            let strategies = match self.rng.below(8) {
                0..6 => &[Strategy::Isolate, Strategy::Restart][..],
                6 => &[Strategy::Isolate],
                _ => &[Strategy::Restart],
            };
            // What happens often would otherwise use up its injections early in every run.
            let from = if self.rng.one_in(6) { self.moment() } else { Time::ZERO };
            let aimed = Vec::from_iter(
                strategies.iter().flat_map(|&strategy| self.aimed_faults(strategy, triggers, from)),
            );
            // Other faults often keep a run from getting as far as the aimed ones need.
            if !aimed.is_empty() && self.rng.below(4) <= has_points {
                faults.clear();
            }
            let restarts = aimed.iter().any(|fault| fault.kind() == Restart);
            faults.extend(aimed);
            if restarts && !self.rng.one_in(3) {
                faults.extend(self.late_messages());
            }
        } else if let Some(cuts) = self.power_cuts(triggers) {
            if self.rng.one_in(2) {
                faults.clear();
            }
            faults.extend(cuts);
        } else if self.rng.one_in(3)
            && let Some(late) = self.late_messages()
        {
            if self.rng.one_in(2) {
                faults.clear();
            }
            faults.push(late);
        }
        tiny_sort::stable::sort_by_key(faults, |fault| fault.at);
        if !self.rng.one_in(4) {
            self.keep_majority_up(faults);
        }
    }

    /// Many restarts at writes or at answers to clients. They find the most changes not yet synced
    /// if they take every node, and if the network is faster than the disks.
    fn power_cuts(&mut self, triggers: &[TriggerGroup]) -> Option<Vec<Fault>> {
        let is_seen = |when: &Trigger| triggers.iter().any(|group| group.triggers[0] == *when);
        if !is_seen(&Trigger::Write) || !self.is_usable(Restart) || !self.rng.one_in(3) {
            return None;
        }
        let (fault, aim) = self.draw_template(Strategy::Restart, Restart);
        let (round, rng) = (self.round, &mut self.rng);
        let when =
            if is_seen(&Trigger::Reply) && rng.one_in(2) { Trigger::Reply } else { Trigger::Write };
        let others = if when == Trigger::Reply || rng.one_in(3) { self.nodes - 1 } else { 0 };
        let chance = Ratio::percent(rng.pick(&[10, 25, 50]));
        // Nodes that answer each other without a pause would take too many steps in a long run.
        if rng.one_in(2) && self.duration <= round * USUAL_ROUNDS {
            let max = span(round / 20_000, round / 1_000, rng);
            self.latency = Some(Latency { min: max / 2, max });
        }
        let aim = Some(Aim { when, others, chance, times: SUSTAINED, ..aim });
        // Writes are so many that the injections last for only a part of the run.
        let at = if rng.one_in(2) { self.moment() } else { Time::ZERO };
        let mut faults = vec![Fault { at, nodes: vec![], aim, ..fault }];
        if self.rng.one_in(2) {
            faults.extend(self.aimed_faults(Strategy::Isolate, triggers, at));
        }
        Some(faults)
    }

    /// A later request often repairs what a fault broke. So in some runs the requests end early, and
    /// the last faults hit the node that gets the last of them, or the next that answers.
    pub(super) fn aim_at_last_request(
        &mut self,
        faults: &mut Vec<Fault>,
        requests: &mut Vec<PlannedRequest>,
    ) {
        let mut kinds = weighted(AT_LAST_REQUEST.to_vec());
        kinds.retain(|&kind| self.is_usable(kind));
        if kinds.is_empty() || requests.is_empty() || self.rng.one_in(2) {
            return;
        }
        let most = if self.rng.one_in(2) { 3 } else { requests.len() };
        requests.truncate(1 + self.rng.index(most));
        let &PlannedRequest { at, node, .. } = &requests[requests.len() - 1];
        let keeps_earlier = self.rng.one_in(3);
        faults.retain(|fault| keeps_earlier && fault.at < at && fault.aim.is_none());
        for _ in 0..self.rng.pick(&[1, 1, 2]) {
            let kind = self.rng.pick(&kinds);
            let (fault, aim) = self.draw_template(Strategy::Isolate, kind);
            // A node may answer late or never, so half of the faults go by the time.
            faults.push(if self.rng.one_in(2) {
                Fault { at, nodes: vec![], aim: Some(Aim { when: Trigger::Reply, ..aim }), ..fault }
            } else {
                let soon = span(self.round / 200, self.round, &mut self.rng);
                let at = if kind.is_network() && self.rng.one_in(2) { at } else { at + soon };
                let nodes = aim.targets(node, self.nodes);
                Fault { at, nodes, ..fault }
            });
        }
        self.keep_majority_up(faults);
    }

    fn is_usable(&self, kind: FaultKind) -> bool {
        self.kinds.contains(&kind) && (self.nodes > 1 || !kind.blocks_links())
    }

    /// Faults that are alike, for a few triggers of one group.
    fn aimed_faults(
        &mut self,
        strategy: Strategy,
        triggers: &[TriggerGroup],
        from: Time,
    ) -> Vec<Fault> {
        let Some(kind) = self.kind(strategy) else { return vec![] };
        let is_long = self.duration > self.round * USUAL_ROUNDS;
        let groups = weighted(triggers.iter().map(|it| (it, strategy.weight(it, is_long))));
        let mut chosen = self.rng.pick(&groups).triggers.clone();
        self.rng.shuffle(&mut chosen);
        chosen.truncate(self.rng.pick(match strategy {
            _ if kind == Crash => &[1],
            Strategy::Isolate => &[1, 2, 2, 3, 3],
            // A brief restart hides little, so it can try every promise in one run.
            Strategy::Restart => &[1, 2, MAX_AIMED_TRIGGERS, MAX_AIMED_TRIGGERS],
        }));
        let (fault, aim) = self.draw_template(strategy, kind);
        let sustained = kind != Crash && !self.rng.one_in(8);
        let mut faults = vec![];
        for when in chosen {
            let mut aim = Aim { when, ..aim.clone() };
            if sustained {
                let chance = Ratio::percent(self.rng.pick(match strategy {
                    Strategy::Isolate => &[25, 50, 75, 75, 75, 100],
                    Strategy::Restart => &[25, 50, 100, 100, 100, 100],
                }));
                let aim = Some(Aim { times: SUSTAINED, chance, ..aim });
                faults.push(Fault { at: from, aim, ..fault.clone() });
                continue;
            }
            if let (Trigger::Enters(phase), None) = (&aim.when, aim.sent)
                && self.rng.one_in(2)
            {
                aim.when = Trigger::Phase(phase.clone());
            }
            for _ in 0..if kind == Crash { 1 } else { self.rng.pick(&[1, 2, 8]) } {
                faults.push(Fault { at: self.moment(), aim: Some(aim.clone()), ..fault.clone() });
            }
        }
        faults
    }

    fn moment(&mut self) -> Time {
        rounded(self.rng.time(Time::ZERO, self.duration))
    }

    /// Delays or copies throughout the run. Copies hold nothing up, so they can be later than delays.
    fn late_messages(&mut self) -> Option<Fault> {
        let (round, rng) = (self.round, &mut self.rng);
        let share = Packets::Share(Ratio::percent(rng.pick(&[30, 100])));
        if self.kinds.contains(&Duplicate) && rng.one_in(3) {
            return Some(Fault::of(FaultEffect::Duplicate(share, span(round, round * 16, rng))));
        }
        let by = span(round / 4, round * 4, rng);
        self.kinds.contains(&Delay).then(|| Fault::of(FaultEffect::Delay(share, by)))
    }

    fn kind(&mut self, strategy: Strategy) -> Option<FaultKind> {
        let usable = |kind: &FaultKind| self.is_usable(*kind);
        let mut kinds =
            weighted(if strategy == Strategy::Isolate { ISOLATING } else { RESTARTING }.to_vec());
        kinds.retain(usable);
        // A crash is for good, so it stands in only where nothing else will do.
        if kinds.is_empty() {
            return Some(Crash).filter(usable);
        }
        Some(self.rng.pick(&kinds))
    }

    /// An injection from the start of the run, with any trigger.
    fn draw_template(&mut self, strategy: Strategy, kind: FaultKind) -> (Fault, Aim) {
        let Self { rng, nodes, round, .. } = self;
        let (nodes, round, mut aim) = (*nodes, *round, Aim::new(Trigger::Write));
        let lasts = match strategy {
            _ if rng.one_in(6) => span(round / 2, round * 16, rng),
            Strategy::Isolate => span(round * 2, round * 5, rng),
            Strategy::Restart => span(round / 2_000, round / 50, rng),
        };
        if rng.one_in(8) {
            aim.after = span(round / 200, round / 2, rng);
        } else if kind.crashes() && rng.one_in(if strategy == Strategy::Isolate { 2 } else { 6 }) {
            aim.sent = Some(rng.index(nodes));
        }
        aim.others = match kind {
            Cut => 1 + rng.index(nodes / 2),
            // A power cut may take every node, and a partition a minority.
            Restart if rng.one_in(6) => rng.index(nodes),
            _ if kind.divides() && rng.one_in(4) => rng.index(nodes.div_ceil(2)),
            _ => 0,
        };
        // If every node restarts at its promises, so do those that asked for them, and they give up.
        // So some runs restart only one node.
        let watched = if strategy == Strategy::Restart && rng.one_in(3) { 1 } else { WATCHED };
        let first = rng.index((nodes + 1).saturating_sub(watched));
        let fault = Fault {
            lasts: kind.has_end().then_some(lasts),
            nodes: if nodes > watched { (first..first + watched).collect() } else { vec![] },
            in_flight: kind.blocks_links() && !rng.one_in(8),
            ..Fault::of(FaultEffect::Plain(kind))
        };
        (fault, aim)
    }

    /// Drops the faults that would take half of the nodes down for good, since liveness is judged
    /// only with a majority up.
    fn keep_majority_up(&self, faults: &mut Vec<Fault>) {
        let mut spare = (self.nodes - 1) / 2;
        let mut down = vec![];
        faults.retain(|fault| {
            if !matches!(fault.kind(), Crash | Leave | Absent) {
                return true;
            }
            let cost = match &fault.aim {
                Some(_) => 1,
                None => fault.nodes.iter().filter(|&node| !down.contains(node)).count(),
            };
            let Some(left) = spare.checked_sub(cost) else { return false };
            spare = left;
            down.extend(fault.nodes.iter().filter(|_| fault.aim.is_none()));
            true
        });
    }
}

/// Each item, as many times as its weight.
fn weighted<T: Clone>(items: impl IntoIterator<Item = (T, usize)>) -> Vec<T> {
    items.into_iter().flat_map(|(item, weight)| std::iter::repeat_n(item, weight)).collect()
}
