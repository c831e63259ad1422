//! The states of a cluster, and the moves between them.
//!
//! A state is one number for each node, which names a *part*: that node's state and its inbox.
//! Parts are few and states are many, so what a part can do is worked out once and then looked up.
//!
//! An *idle* step changes nothing but to send, as a retry does. It can be repeated any number of
//! times, and its packets can wait, so they are put in flight at once, with endless copies. That
//! loses no combination of node states, and it makes a protocol that retries for ever finite.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::inbox::{BROKEN, Copies, Inbox, Links};
use super::interner::Interner;
use super::transitions::{Cause, Transitions};
use super::{Explorable, Reduction, Scope};
use crate::fault::FaultKind;
use crate::{Error, NodeId};

/// The most distinct packets that may be on their way to one node.
const MAX_INBOX: usize = 1_000;
/// In place of a part that is outside the bounds.
const OUTSIDE: u32 = u32::MAX;

/// A part's next part, and what it sends to the other nodes on the way there.
#[derive(Clone)]
struct Change {
    part: u32,
    /// Places in [`Space::posts`].
    posts: Range<u32>,
}

/// Something that a part can do.
struct Move {
    change: Change,
    transition: u32,
}

/// Places in [`Space::moves`].
#[derive(Clone, Copy)]
struct Moves {
    first: u32,
    /// From here on they are crashes, which are bounded.
    crashes: u32,
    /// From here on they are restarts, which are too.
    restarts: u32,
    /// From here on they break connections, and so are bounded as well.
    breaks: u32,
    /// From here on they lead back to the same state.
    loops: u32,
    end: u32,
}

/// What has to be worked out before a state's successors can be looked up.
#[derive(Clone, Copy)]
pub(super) enum Missing {
    Moves(u32),
    Arrival { part: u32, batch: u32 },
}

pub(super) struct Space<'a, N: Explorable> {
    pub(super) transitions: Transitions<'a, N>,
    pub(super) links: Links,
    /// Whether idle steps are taken at once.
    pub(super) eager: bool,
    /// Whether loss is a step. A packet can as well wait for ever, unless it would be in others' way.
    loses: bool,
    /// Whether a bound has cut anything off.
    pub(super) cut: bool,
    /// The parts in which a node can panic.
    pub(super) panics: FxHashSet<u32>,
    scope: &'a Scope<'a, N>,
    /// Whether it matters that each packet that was sent must arrive.
    owes: bool,
    parts: Interner<(u32, Inbox)>,
    /// For each part: its node's state, what its idle steps send, and its moves.
    locals: Vec<u32>,
    idle_sends: Vec<Vec<u32>>,
    moves_of: Vec<Option<Moves>>,
    moves: Vec<Move>,
    /// Packets that are put in one inbox together.
    batches: Interner<Vec<Copies>>,
    /// Each a node, and a batch for it.
    posts: Vec<(u32, u32)>,
    arrivals: FxHashMap<(u32, u32), Change>,
    inbox_bytes: usize,
}

impl<'a, N: Explorable> Space<'a, N> {
    /// Part `i` is node `i` before it starts.
    pub(super) fn new(scope: &'a Scope<'a, N>, reduction: Reduction, liveness: bool) -> Self {
        let links = scope.links;
        let owes = liveness && !links.lossy;
        let is_in_the_way = scope.in_flight.is_some() && !links.duplicating;
        let mut space = Self {
            transitions: Transitions::new(scope.protocol, scope.cluster()),
            links,
            eager: reduction == Reduction::LossesAndRetries && !links.ordered && !owes,
            loses: links.lossy && !links.ordered && (reduction == Reduction::Off || is_in_the_way),
            cut: false,
            panics: FxHashSet::default(),
            scope,
            owes,
            parts: Interner::new(),
            locals: vec![],
            idle_sends: vec![],
            moves_of: vec![],
            moves: vec![],
            batches: Interner::new(),
            posts: vec![],
            arrivals: FxHashMap::default(),
            inbox_bytes: 0,
        };
        for node in 0..scope.nodes {
            space.intern(node as u32, Inbox::default(), vec![]);
        }
        space
    }

    pub(super) fn parts(&self) -> usize {
        self.parts.len()
    }

    /// The number of a part's node state.
    #[inline]
    pub(super) fn local(&self, part: u32) -> u32 {
        self.locals[part as usize]
    }

    pub(super) fn inbox(&self, part: u32) -> &Inbox {
        &self.parts[part].1
    }

    /// A guess at the memory that it takes.
    pub(super) fn bytes(&self) -> usize {
        let tables = 24 * self.moves.len() + 12 * self.posts.len() + 48 * self.arrivals.len();
        self.transitions.bytes + self.inbox_bytes + tables
    }

    /// The first node that has yet to start. Nodes start in order, before anything else happens.
    #[inline]
    pub(super) fn unstarted(&self, state: &[u32]) -> Option<NodeId> {
        let waits = |node: NodeId| self.local(state[node]) as usize == node;
        waits(state.len() - 1).then(|| (0..state.len()).find(|&node| waits(node)))?
    }

    /// Calls `visit` with each transition that can happen in `state`, and the state after it, which
    /// is built in `next`. Some of those that change nothing are left out, unless `loops`.
    #[inline]
    pub(super) fn successors(
        &self,
        state: &[u32],
        loops: bool,
        next: &mut [u32],
        mut visit: impl FnMut(u32, &[u32]),
    ) -> Result<(), Missing> {
        let (mut may_crash, mut may_restart, mut may_break) = (false, false, false);
        if self.scope.crashes > 0 || self.scope.breaks > 0 {
            let locals = || state.iter().map(|&part| self.transitions.local(self.local(part)));
            may_crash = locals().map(|it| it.downs).sum::<u32>() < self.scope.crashes;
            may_restart = locals().map(|it| it.life).sum::<u32>() < self.scope.restarts;
            may_break = locals().map(|it| it.breaks).sum::<u32>() < self.scope.breaks;
        }
        next.copy_from_slice(state);
        for node in self.unstarted(state).map_or(0..state.len(), |node| node..node + 1) {
            let moves = self.moves_of[state[node] as usize].ok_or(Missing::Moves(state[node]))?;
            let groups = [
                (true, moves.first..moves.crashes),
                (may_crash, moves.crashes..moves.restarts),
                (may_restart, moves.restarts..moves.breaks),
                (may_break, moves.breaks..moves.loops),
                (loops, moves.loops..moves.end),
            ];
            for (allowed, group) in groups {
                if allowed {
                    self.visit(&group, node, state, next, &mut visit)?;
                }
            }
            next[node] = state[node];
        }
        Ok(())
    }

    /// Visits some moves of one node. `next` is `state` before and after, but for that node.
    #[inline(always)]
    fn visit(
        &self,
        moves: &Range<u32>,
        node: NodeId,
        state: &[u32],
        next: &mut [u32],
        visit: &mut impl FnMut(u32, &[u32]),
    ) -> Result<(), Missing> {
        for Move { change, transition } in &self.moves[wide(moves)] {
            next[node] = change.part;
            if change.posts.is_empty() || self.post(&change.posts, next)? {
                visit(*transition, next);
            }
            if !change.posts.is_empty() {
                next.copy_from_slice(state);
            }
        }
        Ok(())
    }

    /// Puts packets in their inboxes, and then what idle steps answer. Returns whether the state is
    /// still inside the bounds.
    fn post(&self, posts: &Range<u32>, state: &mut [u32]) -> Result<bool, Missing> {
        for &(to, batch) in &self.posts[wide(posts)] {
            let part = state[to as usize];
            let change =
                self.arrivals.get(&(part, batch)).ok_or(Missing::Arrival { part, batch })?;
            state[to as usize] = change.part;
            if change.part == OUTSIDE
                || !change.posts.is_empty() && !self.post(&change.posts, state)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Every transition that can happen in a state that has been expanded, with the next state.
    pub(super) fn edges(&self, state: &[u32], visit: impl FnMut(u32, &[u32])) {
        let found = self.successors(state, true, &mut state.to_vec(), visit);
        assert!(found.is_ok(), "the state was expanded");
    }

    /// The idle steps of a part.
    pub(super) fn idle_steps(&self, part: u32) -> impl Iterator<Item = u32> {
        let (local, inbox) = &self.parts[part];
        let timers = (0..self.transitions.local(*local).timers.len()).map(Cause::Timer);
        let endless = inbox.0.iter().filter(|it| it.endless).map(|it| Cause::Receive(it.packet));
        let all = timers.chain(endless).flat_map(|cause| self.transitions.known(*local, cause));
        all.filter(|&number| self.transitions.get(number).to == Some(*local))
    }

    pub(super) fn work_out(&mut self, missing: Missing) -> Result<(), Error> {
        match missing {
            Missing::Moves(part) => self.work_out_moves(part),
            Missing::Arrival { part, batch } => {
                let (local, mut inbox) = self.parts[part].clone();
                self.batches[batch].iter().for_each(|&copies| inbox.add(copies, self.links));
                let change = self.change(part, local, inbox, &[], None)?;
                self.arrivals.insert((part, batch), change);
                Ok(())
            }
        }
    }

    fn work_out_moves(&mut self, part: u32) -> Result<(), Error> {
        let (local, inbox) = self.parts[part].clone();
        let mut groups: [Vec<Move>; 5] = Default::default();
        for (group, cause, inbox) in self.causes(local, &inbox) {
            for transition in self.transitions.of(local, cause)? {
                let taken = self.transitions.get(transition);
                let (to, sends) = (taken.to, taken.sends.clone());
                let broken = if let Cause::Break(peer) = cause { Some(peer) } else { None };
                let change = match to {
                    Some(to) => self.change(part, to, inbox.clone(), &sends, broken)?,
                    None => {
                        self.panics.insert(part);
                        Change { part, posts: 0..0 }
                    }
                };
                if change.part != OUTSIDE {
                    let is_loop = group == 0 && change.part == part && change.posts.is_empty();
                    groups[if is_loop { 4 } else { group }].push(Move { change, transition });
                }
            }
        }
        let first = self.moves.len() as u32;
        let [crashes, restarts, breaks, loops, end] = groups.map(|group| {
            self.moves.extend(group);
            self.moves.len() as u32
        });
        self.moves_of[part as usize] = Some(Moves { first, crashes, restarts, breaks, loops, end });
        Ok(())
    }

    /// What can happen to a node: each with its group in [`Moves`], and the inbox that it leaves.
    fn causes(&self, local: u32, inbox: &Inbox) -> Vec<(usize, Cause, Inbox)> {
        let local = self.transitions.local(local);
        let start = |new_identity| Cause::Start { new_identity };
        if local.node.is_none() {
            return vec![(0, start(false), inbox.clone())];
        }
        let timers = (0..local.timers.len()).map(|at| (0, Cause::Timer(at), inbox.clone()));
        let mut causes = Vec::from_iter(timers);
        for at in inbox.next(self.links) {
            causes.push((0, Cause::Receive(inbox.0[at].packet), inbox.without(at, false)));
            if self.loses && !(self.eager && inbox.0[at].endless) {
                causes.push((0, Cause::Lose(inbox.0[at].packet), inbox.without(at, true)));
            }
        }
        for peer in (0..self.scope.nodes).filter(|_| self.scope.breaks > 0) {
            causes.extend(
                inbox.after_news(peer as u32).map(|rest| (0, Cause::Disconnect(peer), rest)),
            );
            if peer > local.id && local.breaks < self.scope.breaks {
                causes.push((3, Cause::Break(peer), inbox.clone()));
            }
        }
        let admits = |kind| self.scope.admits(&[kind]);
        let crashes = local.up && local.downs < self.scope.crashes;
        let restarts = !local.up && local.life < self.scope.restarts;
        let faults = [
            (crashes && self.scope.admits_crashes(), 1, Cause::Crash),
            (crashes && admits(FaultKind::Leave), 1, Cause::Leave),
            (restarts && admits(FaultKind::Restart), 2, start(false)),
            (restarts && admits(FaultKind::Replace), 2, start(true)),
        ];
        let faults = faults.into_iter().filter(|fault| fault.0);
        causes.extend(faults.map(|(_, group, cause)| (group, cause, inbox.clone())));
        causes
    }

    /// The change from the part `old` to one of `local` and `inbox`, in a step that sent `sends`,
    /// or in which its connection to a peer was `broken`.
    fn change(
        &mut self,
        old: u32,
        local: u32,
        mut inbox: Inbox,
        sends: &[u32],
        broken: Option<NodeId>,
    ) -> Result<Change, Error> {
        let outside = Change { part: OUTSIDE, posts: 0..0 };
        if !self.transitions.states[local as usize].inside {
            self.cut = true;
            return Ok(outside);
        }
        let (id, endless) = (self.transitions.local(local).id, self.links.duplicating);
        let mut batches = vec![vec![]; self.scope.nodes];
        let from = id as u32;
        if let Some(peer) = broken {
            let news = |from| Copies { packet: BROKEN, from, count: 1, endless: false };
            inbox.add(news(peer as u32), self.links);
            batches[peer].push(news(from));
        }
        // What the old part's idle steps send is in flight for good.
        let is_new = |space: &Self, packet| !space.idle_sends[old as usize].contains(&packet);
        for &packet in sends.iter().filter(|&&packet| is_new(self, packet)) {
            let copies = Copies { packet, from, count: u32::from(!endless || self.owes), endless };
            match self.transitions.packets[packet].to {
                // What it sends until it hears of a break is lost.
                to if inbox.after_news(to as u32).is_some() => {}
                to if to == id => inbox.add(copies, self.links),
                to => batches[to].push(copies),
            }
        }
        let mut new = (local, inbox);
        let part = match self.parts.find(&new) {
            Some(known) => known,
            None => {
                let idle =
                    if self.eager { self.take_idle_steps(local, &mut new.1)? } else { vec![] };
                if self.scope.in_flight.is_some_and(|most| new.1.longest_link() > most) {
                    self.cut = true;
                    return Ok(outside);
                }
                check_size(&new.1, id)?;
                self.intern(local, new.1, idle)
            }
        };
        let idle = &self.idle_sends[part as usize];
        for &packet in idle.iter().filter(|&&packet| part != old && is_new(self, packet)) {
            let copies = Copies { packet, from, count: 0, endless: true };
            batches[self.transitions.packets[packet].to].push(copies);
        }

        let first = self.posts.len() as u32;
        for (to, batch) in batches.into_iter().enumerate() {
            if to != id && !batch.is_empty() {
                self.posts.push((to as u32, self.batches.intern(batch)));
            }
        }
        Ok(Change { part, posts: first..self.posts.len() as u32 })
    }

    /// Returns all that a node's idle steps send, and adds to `inbox` what they send to itself.
    fn take_idle_steps(&mut self, local: u32, inbox: &mut Inbox) -> Result<Vec<u32>, Error> {
        let (id, timers) = {
            let local = self.transitions.local(local);
            if !local.up {
                return Ok(vec![]);
            }
            (local.id, local.timers.len())
        };
        let endless = inbox.0.iter().filter(|it| it.endless).map(|it| Cause::Receive(it.packet));
        let mut causes = Vec::from_iter((0..timers).map(Cause::Timer).chain(endless));
        let mut sent = vec![];
        while let Some(cause) = causes.pop() {
            for transition in self.transitions.of(local, cause)? {
                let transition = self.transitions.get(transition);
                for &packet in transition.sends.iter().filter(|_| transition.to == Some(local)) {
                    if sent.contains(&packet) {
                        continue;
                    }
                    sent.push(packet);
                    if self.transitions.packets[packet].to == id {
                        let copies = Copies { packet, from: id as u32, count: 0, endless: true };
                        inbox.add(copies, self.links);
                        check_size(inbox, id)?;
                        causes.push(Cause::Receive(packet));
                    }
                }
            }
        }
        Ok(sent)
    }

    fn intern(&mut self, local: u32, inbox: Inbox, idle_sends: Vec<u32>) -> u32 {
        let bytes = 200 + size_of_val(&inbox.0[..]) + size_of_val(&idle_sends[..]);
        let part = self.parts.intern((local, inbox));
        if part as usize == self.locals.len() {
            self.inbox_bytes += bytes;
            self.locals.push(local);
            self.idle_sends.push(idle_sends);
            self.moves_of.push(None);
        }
        part
    }
}

fn check_size(inbox: &Inbox, node: NodeId) -> Result<(), Error> {
    if inbox.0.len() <= MAX_INBOX {
        return Ok(());
    }
    Err(Error::Limit(format!(
        "over {MAX_INBOX} packets can be on their way to node {node}, so the search may have no \
         end; bound the nodes' states, or the packets in flight"
    )))
}

#[inline]
fn wide(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}
