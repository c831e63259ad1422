//! The packets that are on their way to one node.

use crate::NodeId;

/// What the network may do to a packet, besides holding it for any length of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Links {
    pub(super) lossy: bool,
    pub(super) duplicating: bool,
    /// Whether the packets from one node to another arrive in the order in which they were sent.
    pub(super) ordered: bool,
    /// Whether, on unordered links, an `eventually` may rely on each packet to arrive.
    pub(super) must_arrive: bool,
}

impl Links {
    pub(super) fn words(self) -> &'static str {
        match (self.ordered, self.lossy, self.duplicating) {
            (true, ..) => "ordered",
            (false, true, true) => "unordered, lossy and duplicating",
            (false, true, false) => "unordered and lossy",
            (false, false, true) => "unordered and duplicating",
            (false, false, false) => "unordered",
        }
    }
}

/// The copies of one packet that are in flight or, on an ordered link, the notice of a break.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Entry {
    pub(super) packet: u32,
    /// How many have yet to arrive. Of unlimited copies, that is kept only if each must arrive.
    pub(super) count: u16,
    pub(super) from: u8,
    pub(super) kind: Kind,
}

/// A later one of the first three takes the place of an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Kind {
    Counted,
    /// Counted too, but a retry sent it. A step that only answers it is then a retry as well.
    Retried,
    /// It can arrive any number of times: the network repeats it, or its sender could.
    Unlimited,
    /// The connection broke, so the packets before this notice may be lost.
    Broken,
    /// The sender exited. The packets before this notice arrive.
    Closed,
}

impl Entry {
    pub(super) fn notice(from: NodeId, kind: Kind) -> Self {
        Self { packet: u32::MAX, count: 0, from: from as u8, kind }
    }

    pub(super) fn unlimited(from: NodeId, packet: u32) -> Self {
        Self { packet, count: 0, from: from as u8, kind: Kind::Unlimited }
    }

    pub(super) fn is_notice(&self) -> bool {
        matches!(self.kind, Kind::Broken | Kind::Closed)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Inbox {
    /// In order of the sender, and then of the packet's number or, on ordered links, of sending.
    pub(super) entries: Vec<Entry>,
    /// On ordered links, a bit for each peer to which the node has had a connection.
    pub(super) connected: u32,
}

impl Inbox {
    pub(super) fn add(&mut self, new: Entry, links: Links) {
        let entries = &mut self.entries;
        if links.ordered {
            self.connected |= 1 << new.from;
            return entries.insert(entries.partition_point(|it| it.from <= new.from), new);
        }
        match entries.binary_search_by_key(&(new.from, new.packet), |it| (it.from, it.packet)) {
            Err(at) => entries.insert(at, new),
            Ok(at) => {
                let old = &mut entries[at];
                old.count = match (old.kind == Kind::Unlimited, new.kind == Kind::Unlimited) {
                    (false, false) | (true, true) => old.count.saturating_add(new.count),
                    (false, true) => new.count,
                    (true, false) => old.count,
                };
                old.kind = old.kind.max(new.kind);
            }
        }
    }

    /// The places of the packets that can arrive next.
    pub(super) fn next(&self, links: Links) -> impl Iterator<Item = usize> {
        let is_first = |at: usize| at == 0 || self.entries[at - 1].from != self.entries[at].from;
        (0..self.entries.len())
            .filter(move |&at| !self.entries[at].is_notice() && (!links.ordered || is_first(at)))
    }

    /// The packets that can arrive any number of times.
    pub(super) fn unlimited(&self) -> impl Iterator<Item = u32> {
        self.entries.iter().filter(|it| it.kind == Kind::Unlimited).map(|it| it.packet)
    }

    /// The place of the first notice of a break with `peer`.
    pub(super) fn notice(&self, peer: NodeId) -> Option<usize> {
        self.entries.iter().position(|it| it.is_notice() && usize::from(it.from) == peer)
    }

    /// What is left once the node has been told of a break with `peer`, if it can be now.
    pub(super) fn after_notice(&self, peer: NodeId) -> Option<Self> {
        let notice = self.notice(peer)?;
        let first = self.entries.partition_point(|it| usize::from(it.from) < peer);
        (first == notice || self.entries[notice].kind == Kind::Broken).then(|| {
            let mut rest = self.clone();
            rest.entries.drain(first..=notice);
            rest
        })
    }

    /// What is left once a copy of the packet at this place has arrived, or been lost.
    pub(super) fn without(&self, at: usize, lost: bool) -> Self {
        let mut rest = self.clone();
        let entry = &mut rest.entries[at];
        entry.count = entry.count.saturating_sub(1);
        if entry.count == 0 && (lost || entry.kind != Kind::Unlimited) {
            rest.entries.remove(at);
        }
        rest
    }

    /// How many counted copies of a packet are in flight.
    pub(super) fn copies(&self, packet: u32) -> usize {
        self.entries.iter().filter(|it| it.packet == packet).map(|it| usize::from(it.count)).sum()
    }

    /// The most counted packets that are in flight from one sender.
    pub(super) fn longest_link(&self) -> usize {
        let counted = |link: &[Entry]| link.iter().map(|it| usize::from(it.count)).sum();
        self.entries.chunk_by(|one, other| one.from == other.from).map(counted).max().unwrap_or(0)
    }
}
