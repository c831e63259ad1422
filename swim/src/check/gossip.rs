//! `gossip`: each change is piggybacked its quota of times, the least sent first.

use stepwell_core::sim::Findings;
use stepwell_core::text;

use super::rules::{CURRENT, FRESHEST, GOSSIP, LEAVE, QUOTA};
use super::transition::Transition;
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
    must_announce_leave: bool,
}

/// Whether a confirmation that the subject does not show may have started an update's count again.
fn may_be_confirmed<S: Subject>(transition: &Transition<'_, S>, member: Member) -> bool {
    !transition.views.asked.lifeguard
        && transition.views.style.confirmations > 0
        && transition.observer.record(member).is_some_and(|record| record.state == State::Suspect)
}

impl Gossip {
    pub(super) fn changed<S: Subject>(&mut self, transition: &Transition<'_, S>) {
        let from_state = matches!(transition.received, Some((_, Packet { kind: Kind::State, .. })));
        for delta in transition.deltas {
            // Members that a state exchange brings need not be news to anyone else.
            let news = delta.new.is_some() && (delta.old.is_some() || !from_state);
            if news || delta.old.is_some() {
                self.restart(delta.member, news);
            }
        }
        if transition.observer.incarnation().unwrap_or(0) != transition.before.incarnation {
            // A header may carry this news in place of an update.
            let headless = matches!(transition.received, Some((_, Packet { sender: None, .. })));
            self.restart(transition.observer.member(), headless && !transition.ended);
        }
        if transition.observer.member() != transition.before.member {
            self.restart(transition.before.member, false);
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
        transition: &Transition<'_, S>,
        packet: &Packet<'_, S::Identity>,
        findings: &mut Findings,
    ) {
        let piggybacks = !matches!(packet.kind, Kind::Pull | Kind::State | Kind::Other);
        if piggybacks && (self.owed > 0 || !packet.updates.is_empty()) {
            self.piggybacked(transition, packet, findings);
        }
    }

    #[inline(never)]
    fn piggybacked<S: Subject>(
        &mut self,
        transition: &Transition<'_, S>,
        packet: &Packet<'_, S::Identity>,
        findings: &mut Findings,
    ) {
        findings.exercise(GOSSIP);
        // In a step that changes the view, a packet may have been filled before the change.
        let steady = transition.deltas.is_empty() && !transition.ended;
        for update in packet.updates.iter() {
            let Some(member) = transition.views.find(&update.member) else { continue };
            match transition.observer.record(member) {
                Some(held) if held != update.record() && steady => {
                    transition.fail(findings, CURRENT, member, |_| {
                        format!("gossips {update:?}, but holds it {held}")
                    });
                }
                Some(held) if held != update.record() => {}
                None if member != transition.observer.member() => {}
                _ => {
                    let tally = self.replace(member, Tally::default());
                    self.carried.push((member, tally));
                }
            }
        }
        if self.owed > 0 && steady {
            self.check_left_out(transition, packet.size, findings);
        }
        let least = self.quota(transition, 0, transition.before.sizes.0);
        let most = self.quota(transition, 1, transition.views.largest[transition.node]);
        while let Some((member, tally)) = self.carried.pop() {
            let sends = tally.sends() + 1;
            if sends > most && !may_be_confirmed(transition, member) {
                transition.fail(findings, QUOTA, member, |who| {
                    format!("gossips the same news of {who:?} {sends} times; its quota is {most}")
                });
            }
            self.replace(member, Tally::new(sends, tally.is_owed() && sends < least));
        }
    }

    /// Judges a packet that leaves out an update that is owed.
    #[inline(never)]
    fn check_left_out<S: Subject>(
        &self,
        transition: &Transition<'_, S>,
        size: usize,
        findings: &mut Findings,
    ) {
        let (update_size, most) =
            (transition.views.style.update_size, transition.views.bounds.packet_size);
        let freshest = self.owed_by_sends.iter().position(|&owed| owed > 0).unwrap_or(0);
        let mut stalers = self.carried.iter().filter(|&&(member, tally)| {
            tally.sends() > freshest && !may_be_confirmed(transition, member)
        });
        let fits = |freed| size + update_size <= most + freed;
        if !fits(stalers.clone().count() * update_size) {
            return findings.count("full-packet");
        }
        let left_out = |tally: &Tally| tally.is_owed() && tally.sends() == freshest;
        let member = Member::at(self.tallies.iter().position(left_out).unwrap_or(0));
        let instead = match stalers.next().filter(|_| !fits(0)) {
            Some(&(other, tally)) => {
                let other = transition.views.spec.identity(other);
                format!(
                    "that carries news of {other:?}, sent {}",
                    text::count(tally.sends(), "time")
                )
            }
            None => "that has room for it".to_owned(),
        };
        transition.fail(findings, FRESHEST, member, |who| {
            let sent = text::count(freshest, "time");
            format!("leaves its news of {who:?}, sent {sent}, out of a packet {instead}")
        });
    }

    #[inline]
    fn quota<S: Subject>(
        &mut self,
        transition: &Transition<'_, S>,
        slot: usize,
        members: u32,
    ) -> usize {
        if self.quotas[slot].0 != members {
            let sends = transition.views.sends(members);
            self.quotas[slot] = (members, sends as usize);
        }
        self.quotas[slot].1
    }

    pub(super) fn leave<S: Subject>(&mut self, transition: &Transition<'_, S>) {
        self.must_announce_leave = transition.observer.count(State::Alive) > 0;
    }

    /// Reads a packet of a node that is leaving, which may tell as many as it likes.
    pub(super) fn sent_while_leaving<S: Subject>(
        &mut self,
        transition: &Transition<'_, S>,
        packet: &Packet<'_, S::Identity>,
    ) {
        self.must_announce_leave &= !packet
            .news()
            .any(|news| news.state == State::Dead && news.member == *transition.identity());
    }

    pub(super) fn stopped<S: Subject>(
        &self,
        transition: &Transition<'_, S>,
        findings: &mut Findings,
    ) {
        if transition.observer.count(State::Alive) > 0 && self.must_announce_leave {
            let member = transition.observer.member();
            transition.fail(findings, LEAVE, member, |_| {
                "leaves without telling any of its members".to_owned()
            });
        }
    }
}
