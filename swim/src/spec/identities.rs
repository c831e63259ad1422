//! Numbers identities.

use std::collections::BTreeMap;

use stepwell_core::NodeId;

/// An identity's number in one [`Specification`](super::Specification).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member(u32);

impl Member {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub(crate) fn at(index: usize) -> Self {
        Self(index as u32)
    }
}

/// The first identity known at each address has that address for its number, and is found without
/// a search.
pub(super) struct Identities<I> {
    nodes: usize,
    identities: Vec<Option<I>>,
    later: BTreeMap<I, Member>,
}

impl<I: Clone + Ord> Identities<I> {
    pub(super) fn new(nodes: usize) -> Self {
        Self { nodes, identities: vec![None; nodes], later: BTreeMap::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.identities.len()
    }

    #[inline]
    pub(super) fn get(&self, member: Member) -> Option<&I> {
        self.identities[member.index()].as_ref()
    }

    #[inline]
    pub(super) fn find(&self, identity: &I, address: Option<NodeId>) -> Option<Member> {
        let first = |&address: &NodeId| {
            self.identities.get(address).is_some_and(|first| first.as_ref() == Some(identity))
        };
        address.filter(first).map(Member::at).or_else(|| self.search(identity))
    }

    #[inline(never)]
    fn search(&self, identity: &I) -> Option<Member> {
        self.later.get(identity).copied()
    }

    pub(super) fn add(&mut self, identity: &I, address: Option<NodeId>) -> Member {
        let free = |&address: &NodeId| address < self.nodes && self.identities[address].is_none();
        if let Some(address) = address.filter(free) {
            self.identities[address] = Some(identity.clone());
            return Member::at(address);
        }
        let member = Member::at(self.identities.len());
        self.identities.push(Some(identity.clone()));
        self.later.insert(identity.clone(), member);
        member
    }
}
