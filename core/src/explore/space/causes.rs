//! What can happen to a node next.

use super::{Retries, Space};
use crate::explore::Explorable;
use crate::explore::inbox::{Inbox, Kind};
use crate::explore::tables::BoundedStep;
use crate::explore::transition::Cause;
use crate::fault::FaultKind;

/// Something that can happen to a local state.
pub(super) struct Possible {
    pub(super) cause: Cause,
    /// The inbox that it leaves, if that is another.
    pub(super) inbox: Option<Inbox>,
    pub(super) limit: Option<BoundedStep>,
    /// Whether it can come again and again, if the node does not change.
    pub(super) repeats: bool,
}

impl Possible {
    fn new(cause: Cause, inbox: Option<Inbox>) -> Self {
        Self { cause, inbox, limit: None, repeats: false }
    }
}

impl<N: Explorable> Space<'_, N> {
    /// All but the requests of clients.
    pub(super) fn causes(&self, local: u32) -> Vec<Possible> {
        let (node, inbox, links) = (self.node(local), self.inbox(local), self.scope.links);
        let plain = |cause| Possible::new(cause, None);
        if node.node.is_none() {
            return vec![plain(Cause::Start { new_identity: false })];
        } else if node.up && node.mid_fault {
            return vec![plain(Cause::Crash)];
        }
        let timer = |at| Possible { repeats: true, ..plain(Cause::Timer(at)) };
        let mut all = Vec::from_iter((0..node.timers.len()).map(timer));
        for at in inbox.next(links) {
            let entry = inbox.entries[at];
            let rest = (entry.count > 0).then(|| inbox.without(at, false));
            let receive = Possible::new(Cause::Receive(entry.packet), rest);
            all.push(Possible { repeats: entry.kind != Kind::Counted, ..receive });
            if self.loses && !(self.retries == Retries::AtOnce && entry.kind == Kind::Unlimited) {
                all.push(Possible::new(Cause::Lose(entry.packet), Some(inbox.without(at, true))));
            }
        }
        for peer in (0..self.scope.nodes).filter(|_| links.ordered) {
            all.extend(
                inbox.after_notice(peer).map(|it| Possible::new(Cause::Disconnect(peer), Some(it))),
            );
        }
        let fault = |(cause, limit)| Possible { limit: Some(limit), ..plain(cause) };
        all.extend(self.faults(local).into_iter().map(fault));
        all
    }

    fn faults(&self, local: u32) -> Vec<(Cause, BoundedStep)> {
        let (node, scope) = (self.node(local), self.scope);
        let start = |new_identity| Cause::Start { new_identity };
        let of_node = [
            (node.up && scope.has_crashes(), Cause::Crash, BoundedStep::Crash),
            (node.up && scope.admits(FaultKind::Leave), Cause::Leave, BoundedStep::Crash),
            (!node.up && scope.admits(FaultKind::Restart), start(false), BoundedStep::Restart),
            (!node.up && scope.admits(FaultKind::Replace), start(true), BoundedStep::Restart),
        ];
        // The lower end stands for a connection. A node has one to itself once it has used it.
        let first_peer = node.id + usize::from(self.inbox(local).connected >> node.id & 1 == 0);
        let breaks =
            (first_peer..scope.nodes).map(|it| (node.up, Cause::Break(it), BoundedStep::Break));
        let taken = self.locals[local].taken;
        let is_left =
            |limit: BoundedStep| taken[limit as usize] < self.tables.limits[limit as usize];
        let all = of_node.into_iter().chain(breaks);
        all.filter(|it| it.0 && is_left(it.2)).map(|(_, cause, limit)| (cause, limit)).collect()
    }

    /// The requests that can come once so many have been made. None is made to a node that is down.
    pub(super) fn requests(&self, local: u32, made: u8) -> Vec<Possible> {
        let is_running = self.node(local).up && !self.node(local).mid_fault;
        let calls = self.scope.calls.iter().enumerate();
        let next = calls.filter(|(_, call)| is_running && call.id == u64::from(made) + 1);
        next.map(|(at, _)| Possible::new(Cause::Request(at), None)).collect()
    }

    /// The retries of a local state, if they are taken at once.
    pub(in crate::explore) fn retries_of(&self, local: u32) -> impl Iterator<Item = u32> {
        let node_state = self.locals[local].node_state;
        let causes = self.repeating_causes(node_state, self.inbox(local)).into_iter();
        let all = causes.flat_map(move |cause| self.transitions.computed(node_state, cause));
        all.filter(|&number| self.transitions.get(number).only_sends())
    }

    pub(super) fn repeating_causes(&self, node_state: u32, inbox: &Inbox) -> Vec<Cause> {
        let timers = (0..self.transitions.state(node_state).timers.len()).map(Cause::Timer);
        timers.chain(inbox.unlimited().map(Cause::Receive)).collect()
    }
}
