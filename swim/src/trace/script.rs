//! Hands the replayer each node's changes, as actions of the specification.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fmt;

use stepwell_core::logs::LineId;
use stepwell_core::run::{self, Step, StepKind};
use stepwell_core::validate::{Check, Script, Turn};
use stepwell_core::{Model, NodeId};

use super::causes::causes;
use super::lanes::Lanes;
use super::store::Id;
use crate::spec::{Action, Cause, Change, Member, Specification};
use crate::{Record, State};

/// Beyond this many nodes, a matrix of beliefs is too large to read, and to keep for each step.
const MAX_BELIEVERS: usize = 128;

/// An identity, which prints as the log spells it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Identity<'a>(&'a str);

impl fmt::Debug for Identity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

/// How often each rule had something to judge.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) replacements: u64,
    pub(super) raises: u64,
    pub(super) deaths: u64,
    /// The lives that do not show their own incarnation.
    pub(super) unseen: u64,
}

pub(super) struct SwimScript<'a> {
    run: &'a Lanes<'a>,
    /// The specification's number for each identity.
    members: Vec<Member>,
    /// The node of each of those.
    homes: Vec<Option<NodeId>>,
    /// The greatest record of each identity that any node has held so far.
    greatest: Vec<Option<Record>>,
    /// Whether the last turn may have been what another node waits for.
    news: bool,
    /// Only a page needs them.
    causes: OnceCell<BTreeMap<Turn, Turn>>,
    pub(super) tally: Tally,
}

impl<'a> SwimScript<'a> {
    pub(super) fn new(run: &'a Lanes<'a>) -> (Self, Specification<Identity<'a>>) {
        let mut spec = Specification::new(run.lanes.len());
        let names = run.store.identities.known.iter();
        let number =
            |(id, (name, _)): (Id, &'a (Box<str>, _))| spec.intern(&Identity(name), run.home(id));
        let members: Vec<_> = (0..).zip(names).map(number).collect();
        let mut homes = vec![None; spec.members()];
        (0..).zip(&members).for_each(|(id, member)| homes[member.index()] = run.home(id));
        let (greatest, causes, tally) =
            (vec![None; members.len()], OnceCell::new(), Tally::default());
        (Self { run, members, homes, greatest, news: false, causes, tally }, spec)
    }

    /// The cell of the page for a record of the identity `name` at `node`.
    fn belief(&self, node: NodeId, name: &str, record: Record) -> (NodeId, String) {
        let own = name == self.run.lanes[node].name;
        (node, if own { record.to_string() } else { format!("{record} as {name}") })
    }
}

impl<'a> Script for SwimScript<'a> {
    type Model = Specification<Identity<'a>>;

    fn names(&self) -> Vec<String> {
        self.run.lanes.iter().map(|lane| lane.name.to_owned()).collect()
    }

    #[inline]
    fn action(&self, turn: Turn) -> Option<Action> {
        let (change, entry) = self.run.turn(turn)?;
        let change = change.map(|id| self.members[usize::from(id)]);
        Some(Action { node: turn.node, now: entry.line.time, change })
    }

    fn places(&self, turn: Turn) -> Vec<LineId> {
        self.run.turn(turn).iter().map(|(_, entry)| entry.place).collect()
    }

    #[inline]
    fn before(&self, turn: Turn, spec: &Self::Model, check: &mut Check) {
        let cause = self.run.turn(turn).and_then(|(_, entry)| entry.line.cause);
        if let Some(why) = cause.and_then(|cause| spec.contradiction(&self.action(turn)?, cause)) {
            check.fail(why.rule, why.message);
        }
    }

    #[inline]
    fn after(&mut self, turn: Turn, _: &Self::Model, old: &Option<Record>, check: &mut Check) {
        let Some((change, _)) = self.run.turn(turn) else { return };
        check.observed(1);
        self.tally.replacements += u64::from(old.is_some());
        self.news = !matches!(change, Change::Forget(_));
        match change {
            Change::Hold(member, record) => {
                let greatest = &mut self.greatest[usize::from(member)];
                self.news = record.state != State::Alive && Some(record) > *greatest;
                *greatest = Some(record).max(*greatest);
                self.tally.deaths += u64::from(!record.is_live());
            }
            Change::Start { incarnation: None, .. } => self.tally.unseen += 1,
            Change::Raise(_) => self.tally.raises += 1,
            Change::Renew(..) | Change::Yield => self.tally.deaths += 1,
            _ => {}
        }
    }

    fn describe(&self, turn: Turn, _: &Action, taken: Option<&Option<Record>>) -> Step {
        let Some((change, entry)) = self.run.turn(turn) else { return Step::default() };
        let own = entry.line.cause == Some(Cause::Timer);
        let text = match change.map(|id| self.run.store.identities.name(id)) {
            Change::Start { member, .. } => format!("starts as {member}"),
            Change::Hold(member, record) if own => format!("decides that {member} is {record}"),
            Change::Hold(member, record) if entry.line.peer.is_some() => {
                format!("learns that {member} is {record}")
            }
            Change::Hold(member, record) => format!("holds {member} {record}"),
            Change::Forget(member) => format!("forgets {member}"),
            Change::Raise(incarnation) => format!("raises its incarnation to {incarnation}"),
            Change::Renew(member, _) => format!("renews its identity as {member}"),
            Change::Yield => "takes itself for dead".to_owned(),
            Change::Leave => "leaves".to_owned(),
        };
        let from = entry.line.peer.and_then(|peer| self.run.node(peer));
        let kind = match change {
            Change::Start { .. } => StepKind::Start,
            Change::Leave => StepKind::Leave,
            _ => StepKind::Local,
        };
        let claim = match (change, taken) {
            (Change::Hold(member, record), None) if self.run.lanes.len() <= MAX_BELIEVERS => {
                let name = self.run.store.identities.name(member);
                self.run.home(member).map(|node| self.belief(node, name, record))
            }
            _ => None,
        };
        let state = claim.map(|belief| run::State { beliefs: vec![belief], ..Default::default() });
        Step { kind, text, from, state, ..Step::default() }
    }

    fn state(&self, spec: &Self::Model, node: NodeId) -> run::State {
        let Some(observer) = spec.observe(node) else { return run::State::new("down") };
        let phase = match observer.count(State::Alive) + observer.count(State::Suspect) {
            _ if observer.is_leaving() => "leaving",
            0 => "alone",
            _ => "member",
        };
        let mut state =
            run::State::new(phase).field("identity", spec.identity(observer.member()).0);
        if let Some(incarnation) = observer.incarnation() {
            state = state.field("incarnation", incarnation);
        }
        if self.run.lanes.len() > MAX_BELIEVERS {
            return state;
        }
        // A node has one cell, which shows its latest identity.
        let view = observer.view().filter_map(|held| Some((spec.address(held.0)?, held)));
        let mut view: Vec<_> = view.collect();
        view.sort_by_key(|&(node, (member, record))| {
            (node, spec.is_superseded(member), !record.is_live())
        });
        view.dedup_by_key(|&mut (node, _)| node);
        let belief = |(node, (member, record))| self.belief(node, spec.identity(member).0, record);
        run::State { beliefs: view.into_iter().map(belief).collect(), ..state }
    }

    fn cause(&self, turn: Turn) -> Option<Turn> {
        self.causes.get_or_init(|| causes(self.run)).get(&turn).copied()
    }

    #[inline]
    fn waits_for(&self, action: &Action) -> Option<NodeId> {
        let Change::Hold(member, record) = action.change else { return None };
        // Any node can give a verdict, but nothing can help with a member that no log has.
        self.homes[member.index()]
            .map_or(Some(action.node), |home| record.is_live().then_some(home))
    }

    #[inline]
    fn releases(&self, _: &Option<Record>) -> bool {
        self.news
    }
}
