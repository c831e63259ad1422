//! The prober's side of `probe`: a node suspects exactly those that fail a full probe.

use smallvec::SmallVec;
use stepwell_core::sim::{Findings, HYGIENE};
use stepwell_core::{NodeId, Time, text};

use super::names::{LIFEGUARD, PROBE};
use super::refutation;
use super::rotation::{Rotation, is_target, targets};
use super::scene::{Scene, Turn};
use crate::spec::Member;
use crate::{Incarnation, Kind, Packet, Record, State, Subject};

#[derive(Default)]
pub(super) struct Prober {
    /// The latest probe, until it fails.
    probe: Option<Probe>,
    /// When the latest probe began, and the earliest that the next may.
    pace: Option<(Time, Time)>,
    /// Since when a probe has been owed, and how long that may last, while there are targets.
    owed: Option<(Time, Time)>,
    rotation: Rotation,
}

struct Probe {
    seq: u64,
    target: Member,
    /// The target's record when the probe began.
    record: Record,
    began: Time,
    health: (u32, u32),
    /// The incarnation at which the ping accused the target.
    accused_at: Option<Incarnation>,
    acked: bool,
    /// Whether nothing more is owed, as when the target was found Dead meanwhile.
    moot: bool,
    /// The fewest members that were Alive meanwhile, the target aside.
    helpers: u32,
    /// The helpers asked, and whether each has nacked.
    asked: SmallVec<[(u16, bool); 4]>,
}

/// How a probe ended.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    Acked,
    /// The target, its incarnation when the probe began, and what that does to the health.
    Failed(Member, Incarnation, u32),
}

fn helpers<S: Subject>(turn: &Turn<'_, S>, target: Member) -> u32 {
    let alive = turn.observer.record(target).is_some_and(|record| record.state == State::Alive);
    (turn.observer.count(State::Alive) - u32::from(alive)).min(turn.scene.bounds.helpers)
}

impl Prober {
    /// A node that renews its identity may abandon its probe, or go on with it.
    pub(super) fn renew(&mut self) {
        let probe = self.probe.take().map(|probe| Probe { moot: true, ..probe });
        *self = Self { probe, ..Self::default() };
    }

    #[inline(never)]
    pub(super) fn changed<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        findings: &mut Findings,
    ) -> Option<Ending> {
        let mut ending = None;
        for delta in turn.deltas {
            // Even a stranger's tombstone takes a place in a list, and may move the others.
            if delta.old.is_none() || is_target::<S>(delta.old) != is_target::<S>(delta.new) {
                self.rotation.restart();
            }
            if delta.is(State::Alive) {
                continue;
            }
            let probed = self.probe.as_mut().filter(|probe| probe.target == delta.member);
            if !delta.is(State::Suspect) {
                if let Some(probe) = probed {
                    probe.moot = true;
                }
            } else if turn.decided(delta) {
                let why = match probed {
                    Some(Probe { acked: false, .. }) => {
                        ending = self.end(turn, findings);
                        continue;
                    }
                    Some(_) => "although it was handed the ack of its probe",
                    None => "although it is not probing it, and nobody accused it",
                };
                turn.fail(findings, PROBE, delta.member, |who| format!("suspects {who:?}, {why}"));
            }
        }
        if let Some(probe) = &mut self.probe {
            probe.helpers = probe.helpers.min(helpers(turn, probe.target));
        }
        self.owed = match targets::<S>(turn.observer) {
            0 => None,
            _ => self.owed.or(Some((turn.now, turn.scene.longest_period()))),
        };
        ending
    }

    #[inline(always)]
    pub(super) fn received<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        from: NodeId,
        packet: &Packet<'_, S::Identity>,
        findings: &mut Findings,
    ) -> Option<Ending> {
        let probe = self.probe.as_mut().filter(|probe| !probe.acked)?;
        match packet.kind {
            Kind::Ack { seq } if seq == probe.seq => {
                let direct = turn.scene.spec.address(probe.target) == Some(from);
                let maybe_stale = S::HABITS.reuses_numbers && turn.observer.has_lived();
                let helper = probe.asked.iter().any(|asked| asked.0 == from as u16);
                if maybe_stale && !direct && !helper {
                    // It can tell that this one is stale, but need not.
                    probe.moot = true;
                    return None;
                }
                probe.acked = true;
                if !direct {
                    findings.count("indirect-ack");
                } else {
                    if !probe.asked.is_empty() {
                        findings.count("late-ack");
                    }
                    // With no header, an old refutation is gossip like any other, and runs out. A
                    // target that was asked to help may answer that, and have missed the ping.
                    let must_tell = packet.sender.is_some() && !maybe_stale && !helper;
                    if let Some(at) = probe.accused_at.filter(|_| must_tell) {
                        refutation::acked(turn, probe.target, at, findings);
                    }
                }
                (!probe.moot).then_some(Ending::Acked)
            }
            Kind::Nack { seq } if seq == probe.seq => {
                findings.count("nack");
                probe.asked.iter_mut().find(|asked| **asked == (from as u16, false))?.1 = true;
                None
            }
            _ => None,
        }
    }

    /// Begins a probe, which ends the one before it.
    #[inline(always)]
    pub(super) fn pinged<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        seq: u64,
        target: &S::Identity,
        packet: &Packet<'_, S::Identity>,
        findings: &mut Findings,
    ) -> Option<Ending> {
        // A ping of a dead member or of a stranger is an attempt to reconnect, and no probe.
        let member = turn.scene.find(target)?;
        let record = turn.observer.record(member).filter(|record| record.is_live())?;
        let (now, bounds) = (turn.now, &turn.scene.bounds);
        findings.exercise(PROBE);
        findings.count("probes");
        if let Some((last, earliest)) =
            self.pace.filter(|&(_, earliest)| now + turn.scene.slack < earliest)
        {
            turn.fail(findings, HYGIENE, member, |who| {
                let (gap, period) = (now - last, earliest - last);
                format!("probes {who:?} {gap} after its last probe began; its period is {period}")
            });
        }
        self.check_pace(turn.scene, (turn.node, now), findings);
        let failed = self.probe.as_ref().is_some_and(|probe| !probe.acked && !probe.moot);
        let ending = if failed { self.end(turn, findings) } else { None };
        let accused_at = match record.state {
            State::Alive => None,
            _ => accusation(turn, member, packet, findings),
        };
        self.probe = Some(Probe {
            seq,
            target: member,
            record,
            began: now,
            health: turn.health,
            accused_at,
            acked: false,
            moot: false,
            helpers: helpers(turn, member),
            asked: SmallVec::new(),
        });
        self.pace = Some((now, now + bounds.period * turn.health.0.into()));
        self.owed =
            Some((now, bounds.period * turn.health.1.into())).filter(|_| self.owed.is_some());
        if S::HABITS.probes_in_turn {
            self.rotation.probed(turn, member, findings);
        }
        ending
    }

    #[inline(never)]
    pub(super) fn asked<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        helper: NodeId,
        seq: u64,
        target: &S::Identity,
        findings: &mut Findings,
    ) {
        let (scene, now) = (turn.scene, turn.now);
        let open = |probe: &&mut Probe| {
            probe.seq == seq && Some(probe.target) == scene.find(target) && !probe.acked
        };
        let Some(probe) = self.probe.as_mut().filter(open) else {
            return turn.fail_with(findings, PROBE, helper, || {
                format!("asks node {helper} to ping {target:?}, but awaits no ack from that")
            });
        };
        let (least, most) = (probe.health.0.into(), probe.health.1.into());
        let latest = (probe.began + scene.bounds.timeout * most).max(scene.awake_since[turn.node]);
        let earliest = probe.began + scene.bounds.timeout * least;
        if now + scene.slack < earliest || now > latest + scene.slack {
            turn.fail(findings, PROBE, probe.target, |who| {
                let (waited, timeout) = (now - probe.began, earliest - probe.began);
                format!(
                    "turns to helpers {waited} into its probe of {who:?}; its timeout is {timeout}"
                )
            });
        }
        probe.asked.push((helper as u16, false));
    }

    /// Is called after a step that asked helpers.
    #[inline(never)]
    pub(super) fn count_helpers<S: Subject>(&self, turn: &Turn<'_, S>, findings: &mut Findings) {
        let Some(probe) = &self.probe else { return };
        let (asked, most) = (probe.asked.len() as u32, turn.scene.bounds.helpers);
        // Only a member that once had the target's address can be asked there.
        let rivals = turn.scene.spec.population() > turn.scene.largest.len();
        let target = turn.scene.spec.address(probe.target).filter(|_| !rivals);
        let asks_target = probe.asked.iter().any(|&(helper, _)| Some(helper.into()) == target);
        if asked < probe.helpers || asked > most || asks_target {
            turn.fail(findings, PROBE, probe.target, |who| {
                format!(
                    "asks {} to ping {who:?}; it should ask {} other than that",
                    text::list(probe.asked.iter().map(|(helper, _)| format!("node {helper}"))),
                    text::count(asked.clamp(probe.helpers, most), "helper"),
                )
            });
        }
    }

    /// Ends a probe that has had no ack.
    #[inline(never)]
    fn end<S: Subject>(&mut self, turn: &Turn<'_, S>, findings: &mut Findings) -> Option<Ending> {
        let (probe, bounds) = (self.probe.take()?, &turn.scene.bounds);
        let lasted = turn.now - probe.began;
        let length = (bounds.timeout + bounds.indirect_window) * probe.health.0.into();
        let unmoved = turn.observer.record(probe.target) == Some(probe.record);
        let mistake = if lasted + turn.scene.slack < length {
            Some(format!("after {lasted}; it should wait {length} for an ack"))
        } else if probe.asked.is_empty() && probe.helpers > 0 && !probe.moot {
            Some("without asking helpers, although it holds other members Alive".to_owned())
        } else if unmoved && probe.record.state == State::Alive {
            Some(format!(
                "with no ack, so it should suspect it, but still holds it {}",
                probe.record
            ))
        } else {
            None
        };
        if let Some(mistake) = mistake {
            turn.fail(findings, PROBE, probe.target, |who| {
                format!("ends its probe of {who:?} {mistake}")
            });
        }
        findings.count("failed-probe");
        let silent = probe.asked.iter().filter(|(_, nacked)| !nacked).count() as u32;
        let penalty = if probe.asked.is_empty() { 1 } else { silent };
        Some(Ending::Failed(probe.target, probe.record.incarnation, penalty))
    }

    /// Checks that a node with targets goes on probing.
    #[inline(always)]
    pub(super) fn check_pace<S: Subject>(
        &self,
        scene: &Scene<S>,
        (node, now): (NodeId, Time),
        findings: &mut Findings,
    ) {
        let Some((since, period)) = self.owed.filter(|_| !scene.rests(node)) else { return };
        let since = since.max(scene.awake_since[node]);
        if now > since + period + scene.slack * 2 {
            findings.fail(PROBE, &[node], || {
                format!(
                    "node {node} has members, but began no probe in {}; its period is {period}",
                    now - since
                )
            });
        }
    }
}

/// The incarnation at which a ping accuses the suspect that it is for.
#[inline(never)]
fn accusation<S: Subject>(
    turn: &Turn<'_, S>,
    suspect: Member,
    ping: &Packet<'_, S::Identity>,
    findings: &mut Findings,
) -> Option<Incarnation> {
    let identity = turn.scene.spec.identity(suspect);
    let accusation =
        ping.news().find(|news| news.member == *identity && news.state != State::Alive);
    let mistake = match turn.scene.bounds.accusing_pings {
        true => accusation.is_none().then_some("does not carry the accusation"),
        false => ping.accusation.is_some().then_some("accuses it, which is switched off"),
    };
    if let Some(mistake) = mistake.filter(|_| S::EXPOSES.lifeguard) {
        turn.fail(findings, LIFEGUARD, suspect, |who| {
            format!("pings {who:?}, which it suspects, but the ping {mistake}")
        });
    }
    accusation.map(|accusation| accusation.incarnation)
}
