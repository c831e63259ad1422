//! Numbers identities.

use std::collections::BTreeMap;

use stepwell_core::NodeId;

/// An identity's number in one [`Specification`](super::Specification).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

/// The first identity known at each address has that address for its number. It and the latest one
/// there are found without a search.
pub(super) struct Identities<I> {
    identities: Vec<Option<I>>,
    latest: Vec<Member>,
    later: BTreeMap<I, Member>,
}

impl<I: Clone + Ord> Identities<I> {
    pub(super) fn new(nodes: usize) -> Self {
        let latest = (0..nodes).map(Member::at).collect();
        Self { identities: vec![None; nodes], latest, later: BTreeMap::new() }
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
        address.filter(first).map(Member::at).or_else(|| self.search(identity, address))
    }

    #[inline(never)]
    fn search(&self, identity: &I, address: Option<NodeId>) -> Option<Member> {
        let latest = address.and_then(|address| self.latest.get(address));
        let latest = latest.filter(|&&latest| self.get(latest) == Some(identity));
        latest.or_else(|| self.later.get(identity)).copied()
    }

    pub(super) fn add(&mut self, identity: &I, address: Option<NodeId>) -> Member {
        let address = address.filter(|&address| address < self.latest.len());
        if let Some(address) = address.filter(|&address| self.identities[address].is_none()) {
            self.identities[address] = Some(identity.clone());
            return Member::at(address);
        }
        let member = Member::at(self.identities.len());
        self.identities.push(Some(identity.clone()));
        self.later.insert(identity.clone(), member);
        if let Some(address) = address {
            self.latest[address] = member;
        }
        member
    }
}
