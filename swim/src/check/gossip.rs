//! `gossip`: each change is piggybacked its quota of times, the least sent first.

use stepwell_core::sim::Findings;
use stepwell_core::text;

use super::node_step::NodeStep;
use super::rules::{CURRENT, FRESHEST, GOSSIP, LEAVE, QUOTA};
use crate::spec::Member;
use crate::{Kind, Packet, State, Subject};

/// How often a node has sent its current record of a member, and whether it must again.
#[derive(Clone, Copy, Default)]
struct SendCount(u16);

impl SendCount {
    const QUEUED: u16 = 1 << 15;

    fn new(sends: usize, queued: bool) -> Self {
        Self((sends as u16).min(Self::QUEUED - 1) | if queued { Self::QUEUED } else { 0 })
    }

    fn sends(self) -> usize {
        (self.0 & !Self::QUEUED).into()
    }

    fn is_queued(self) -> bool {
        self.0 & Self::QUEUED != 0
    }
}

#[derive(Default)]
pub(super) struct Gossip {
    counts: Vec<SendCount>,
    /// How many updates are queued, in all and by how often each was sent.
    queued: u32,
    queued_by_sends: Vec<u32>,
    /// The updates of the packet at hand.
    carried: Vec<(Member, SendCount)>,
    /// The bytes of its last packet that carried no update.
    header_size: Option<usize>,
    /// Whether it had members when it began to leave, and has told none.
    must_announce_leave: bool,
}

/// Whether a confirmation that the subject does not show may have started an update's count again.
fn may_be_confirmed<S: Subject>(step: &NodeStep<'_, S>, member: Member) -> bool {
    !step.views.style.lifeguard
        && step.views.style.confirmations > 0
        && step.observer.record(member).is_some_and(|record| record.state == State::Suspect)
}

impl Gossip {
    pub(super) fn changed<S: Subject>(&mut self, step: &NodeStep<'_, S>) {
        let from_state = matches!(step.received, Some((_, Packet { kind: Kind::State, .. })));
        for delta in step.deltas {
            // Members that a state exchange brings need not be news to anyone else.
            let news = delta.new.is_some() && (delta.old.is_some() || !from_state);
            if news || delta.old.is_some() {
                self.restart(delta.member, news);
            }
        }
        if step.observer.incarnation().unwrap_or(0) != step.before.incarnation {
            // A header may carry this news in place of an update.
            let headless = matches!(step.received, Some((_, Packet { sender: None, .. })));
            self.restart(step.observer.member(), headless && !step.ended);
        }
        if step.observer.member() != step.before.member {
            self.restart(step.before.member, false);
        }
    }

    /// Starts the count of a member's update again.
    pub(super) fn restart(&mut self, member: Member, queued: bool) {
        self.replace(member, SendCount::new(0, queued));
    }

    fn replace(&mut self, member: Member, new: SendCount) -> SendCount {
        if self.counts.len() <= member.index() {
            self.counts.resize(member.index() + 1, SendCount::default());
        }
        let old = std::mem::replace(&mut self.counts[member.index()], new);
        if old.is_queued() {
            self.queued -= 1;
            self.queued_by_sends[old.sends()] -= 1;
        }
        if new.is_queued() {
            if self.queued_by_sends.len() <= new.sends() {
                self.queued_by_sends.resize(new.sends() + 1, 0);
            }
            self.queued += 1;
            self.queued_by_sends[new.sends()] += 1;
        }
        old
    }

    pub(super) fn sent<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        packet: &Packet<'_, S::Identity>,
        findings: &mut Findings,
    ) {
        if packet.updates.is_empty() {
            self.header_size = Some(packet.size);
        }
        let piggybacks = !matches!(packet.kind, Kind::Pull | Kind::State | Kind::Other);
        if piggybacks && (self.queued > 0 || !packet.updates.is_empty()) {
            self.piggybacked(step, packet, findings);
        }
    }

    #[inline(never)]
    fn piggybacked<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        packet: &Packet<'_, S::Identity>,
        findings: &mut Findings,
    ) {
        findings.exercise(GOSSIP);
        // In a step that changes the view, a packet may have been filled before the change.
        let steady = step.deltas.is_empty() && !step.ended;
        for update in packet.updates.iter() {
            let Some(member) = step.views.find(&update.member) else { continue };
            match step.observer.record(member) {
                Some(held) if held != update.record() && steady => {
                    step.fail(findings, CURRENT, member, &|_| {
                        format!("gossips {update:?}, but holds it {held}")
                    });
                }
                Some(held) if held != update.record() => {}
                None if member != step.observer.member() => {}
                _ => {
                    let count = self.replace(member, SendCount::default());
                    self.carried.push((member, count));
                }
            }
        }
        if self.queued > 0 && steady {
            self.check_left_out(step, packet, findings);
        }
        let least = step.views.sends(step.before.sizes.0);
        let most = step.views.sends(step.views.largest[step.node]);
        while let Some((member, count)) = self.carried.pop() {
            let sends = count.sends() + 1;
            if sends > most && !may_be_confirmed(step, member) {
                step.fail(findings, QUOTA, member, &|who| {
                    format!("gossips the same news of {who:?} {sends} times; its quota is {most}")
                });
            }
            self.replace(member, SendCount::new(sends, count.is_queued() && sends < least));
        }
    }

    /// Judges a packet that leaves out an update that is queued.
    fn check_left_out<S: Subject>(
        &self,
        step: &NodeStep<'_, S>,
        packet: &Packet<'_, S::Identity>,
        findings: &mut Findings,
    ) {
        let (size, most) = (packet.size, step.views.bounds.packet_size);
        // Where the header's size is not known, the whole packet counts as updates.
        let payload = size.saturating_sub(self.header_size.unwrap_or(0));
        let update_size = payload.checked_div(packet.updates.len()).unwrap_or(0);
        let freshest = self.queued_by_sends.iter().position(|&queued| queued > 0).unwrap_or(0);
        let mut older = self.carried.iter().filter(|&&(member, count)| {
            count.sends() > freshest && !may_be_confirmed(step, member)
        });
        let fits = |freed| size + update_size <= most + freed;
        if !fits(older.clone().count() * update_size) {
            return findings.count("full-packet");
        }
        let left_out = |count: &SendCount| count.is_queued() && count.sends() == freshest;
        let member = Member::at(self.counts.iter().position(left_out).unwrap_or(0));
        let instead = match older.next().filter(|_| !fits(0)) {
            Some(&(other, count)) => {
                let other = step.views.spec.identity(other);
                format!(
                    "that carries news of {other:?}, sent {}",
                    text::count(count.sends(), "time")
                )
            }
            None => "that has room for it".to_owned(),
        };
        step.fail(findings, FRESHEST, member, &|who| {
            let sent = text::count(freshest, "time");
            format!("leaves its news of {who:?}, sent {sent}, out of a packet {instead}")
        });
    }

    pub(super) fn leave<S: Subject>(&mut self, step: &NodeStep<'_, S>) {
        self.must_announce_leave = step.observer.count(State::Alive) > 0;
    }

    /// Reads a packet of a node that is leaving, which may tell as many as it likes.
    pub(super) fn sent_while_leaving<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        packet: &Packet<'_, S::Identity>,
    ) {
        self.must_announce_leave &=
            !packet.news().any(|news| news.state == State::Dead && news.member == *step.identity());
    }

    pub(super) fn stopped<S: Subject>(&self, step: &NodeStep<'_, S>, findings: &mut Findings) {
        if step.observer.count(State::Alive) > 0 && self.must_announce_leave {
            let member = step.observer.member();
            step.fail(findings, LEAVE, member, &|_| {
                "leaves without telling any of its members".to_owned()
            });
        }
    }
}
