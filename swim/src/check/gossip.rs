//! `gossip`: each change is piggybacked its quota of times, the least sent first, within a packet.

use stepwell_core::sim::Findings;
use stepwell_core::{NodeId, text};

use super::names::GOSSIP;
use super::scene::Turn;
use crate::spec::Member;
use crate::{Kind, Packet, State, Subject};

/// How often a node has sent its current record of a member, and whether it must again.
#[derive(Clone, Copy, Default)]
struct Tally(u16);

impl Tally {
    const OWED: u16 = 1 << 15;

    fn new(sends: usize, owed: bool) -> Self {
        Self((sends as u16).min(Self::OWED - 1) | if owed { Self::OWED } else { 0 })
    }

    fn sends(self) -> usize {
        (self.0 & !Self::OWED).into()
    }

    fn is_owed(self) -> bool {
        self.0 & Self::OWED != 0
    }
}

#[derive(Default)]
pub(super) struct Gossip {
    tallies: Vec<Tally>,
    /// How many updates are owed, in all and by how often each was sent.
    owed: u32,
    owed_by_sends: Vec<u32>,
    /// The updates of the packet at hand.
    carried: Vec<(Member, Tally)>,
    /// The quota at the sizes last looked up: the node's fewest members, and its most.
    quotas: [(u32, usize); 2],
    /// Whether it had members when it began to leave, and has told none.
    owes_farewell: bool,
}

/// Whether a confirmation that the subject does not show may have started an update's count again.
fn may_be_confirmed<S: Subject>(turn: &Turn<'_, S>, member: Member) -> bool {
    !S::EXPOSES.lifeguard
        && turn.scene.bounds.confirmations > 0
        && turn.observer.record(member).is_some_and(|record| record.state == State::Suspect)
}

#[inline(always)]
fn check_size<S: Subject>(
    turn: &Turn<'_, S>,
    to: NodeId,
    packet: &Packet<'_, S::Identity>,
    findings: &mut Findings,
) {
    let most = turn.scene.bounds.gossip.map_or(usize::MAX, |declared| declared.packet_size);
    if packet.size > most {
        turn.fail_with(findings, GOSSIP, to, || {
            format!("sends node {to} {} bytes; a packet holds {most}", packet.size)
        });
    }
}

impl Gossip {
    pub(super) fn changed<S: Subject>(&mut self, turn: &Turn<'_, S>) {
        let from_state = matches!(turn.received, Some((_, Packet { kind: Kind::State, .. })));
        for delta in turn.deltas {
            // Members that a state exchange brings need not be news to anyone else.
            let news = delta.new.is_some() && (delta.old.is_some() || !from_state);
            if news || delta.old.is_some() {
                self.restart(delta.member, news);
            }
        }
        if turn.observer.incarnation().unwrap_or(0) != turn.before.incarnation {
            // A header may carry this news in place of an update.
            let headless = matches!(turn.received, Some((_, Packet { sender: None, .. })));
            self.restart(turn.observer.member(), headless && !turn.ended);
        }
        if turn.observer.member() != turn.before.member {
            self.restart(turn.before.member, false);
        }
    }

    /// Starts the count of a member's update again.
    #[inline]
    pub(super) fn restart(&mut self, member: Member, owed: bool) {
        self.replace(member, Tally::new(0, owed));
    }

    #[inline(always)]
    fn replace(&mut self, member: Member, new: Tally) -> Tally {
        if self.tallies.len() <= member.index() {
            self.tallies.resize(member.index() + 1, Tally::default());
        }
        let old = std::mem::replace(&mut self.tallies[member.index()], new);
        if old.is_owed() {
            self.owed -= 1;
            self.owed_by_sends[old.sends()] -= 1;
        }
        if new.is_owed() {
            if self.owed_by_sends.len() <= new.sends() {
                self.owed_by_sends.resize(new.sends() + 1, 0);
            }
            self.owed += 1;
            self.owed_by_sends[new.sends()] += 1;
        }
        old
    }

    #[inline(always)]
    pub(super) fn sent<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        to: NodeId,
        packet: &Packet<'_, S::Identity>,
        findings: &mut Findings,
    ) {
        if turn.scene.bounds.gossip.is_none() {
            return;
        }
        check_size(turn, to, packet, findings);
        let piggybacks = !matches!(packet.kind, Kind::Pull | Kind::State | Kind::Other);
        if piggybacks && (self.owed > 0 || !packet.updates.is_empty()) {
            self.piggybacked(turn, packet, findings);
        }
    }

    #[inline(never)]
    fn piggybacked<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        packet: &Packet<'_, S::Identity>,
        findings: &mut Findings,
    ) {
        findings.exercise(GOSSIP);
        // In a step that changes the view, a packet may have been filled before the change.
        let steady = turn.deltas.is_empty() && !turn.ended;
        for update in packet.updates.iter() {
            let Some(member) = turn.scene.find(&update.member) else { continue };
            match turn.observer.record(member) {
                Some(held) if held != update.record() && steady => {
                    turn.fail(findings, GOSSIP, member, |_| {
                        format!("gossips {update:?}, but holds it {held}")
                    });
                }
                Some(held) if held != update.record() => {}
                None if member != turn.observer.member() => {}
                _ => {
                    let tally = self.replace(member, Tally::default());
                    self.carried.push((member, tally));
                }
            }
        }
        if self.owed > 0 && steady {
            self.check_left_out(turn, packet.size, findings);
        }
        let least = self.quota(turn, 0, turn.before.sizes.0);
        let most = self.quota(turn, 1, turn.scene.largest[turn.node]);
        while let Some((member, tally)) = self.carried.pop() {
            let sends = tally.sends() + 1;
            if sends > most && !may_be_confirmed(turn, member) {
                turn.fail(findings, GOSSIP, member, |who| {
                    format!("gossips the same news of {who:?} {sends} times; its quota is {most}")
                });
            }
            self.replace(member, Tally::new(sends, tally.is_owed() && sends < least));
        }
    }

    /// Judges a packet that leaves out an update that is owed.
    #[inline(never)]
    fn check_left_out<S: Subject>(&self, turn: &Turn<'_, S>, size: usize, findings: &mut Findings) {
        let Some(declared) = &turn.scene.bounds.gossip else { return };
        let freshest = self.owed_by_sends.iter().position(|&owed| owed > 0).unwrap_or(0);
        let mut stalers = self.carried.iter().filter(|&&(member, tally)| {
            tally.sends() > freshest && !may_be_confirmed(turn, member)
        });
        let fits = |freed| size + declared.update_size <= declared.packet_size + freed;
        if !fits(stalers.clone().count() * declared.least_update_size) {
            return findings.count("full-packet");
        }
        let left_out = |tally: &Tally| tally.is_owed() && tally.sends() == freshest;
        let member = Member::at(self.tallies.iter().position(left_out).unwrap_or(0));
        let instead = match stalers.next().filter(|_| !fits(0)) {
            Some(&(other, tally)) => {
                let other = turn.scene.spec.identity(other);
                format!(
                    "that carries news of {other:?}, sent {}",
                    text::count(tally.sends(), "time")
                )
            }
            None => "that has room for it".to_owned(),
        };
        turn.fail(findings, GOSSIP, member, |who| {
            let sent = text::count(freshest, "time");
            format!("leaves its news of {who:?}, sent {sent}, out of a packet {instead}")
        });
    }

    #[inline]
    fn quota<S: Subject>(&mut self, turn: &Turn<'_, S>, slot: usize, members: u32) -> usize {
        if self.quotas[slot].0 != members {
            let sends = turn.scene.among(members).gossip.map_or(0, |gossip| gossip.sends);
            self.quotas[slot] = (members, sends as usize);
        }
        self.quotas[slot].1
    }

    pub(super) fn leave<S: Subject>(&mut self, turn: &Turn<'_, S>) {
        self.owes_farewell = turn.observer.count(State::Alive) > 0;
    }

    /// Reads a packet of a node that is leaving, which may tell as many as it likes.
    pub(super) fn farewell<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        to: NodeId,
        packet: &Packet<'_, S::Identity>,
        findings: &mut Findings,
    ) {
        check_size(turn, to, packet, findings);
        self.owes_farewell &=
            !packet.news().any(|news| news.state == State::Dead && news.member == *turn.identity());
    }

    pub(super) fn stopped<S: Subject>(&self, turn: &Turn<'_, S>, findings: &mut Findings) {
        if turn.observer.count(State::Alive) > 0 && self.owes_farewell {
            let member = turn.observer.member();
            turn.fail(findings, GOSSIP, member, |_| {
                "leaves without telling any of its members".to_owned()
            });
        }
    }
}
