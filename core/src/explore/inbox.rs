//! The packets that are on their way to one node.

/// What the network may do to a packet, besides holding it for any length of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Links {
    pub(super) lossy: bool,
    pub(super) duplicating: bool,
    /// Whether the packets from one node to another arrive in the order in which they were sent.
    pub(super) ordered: bool,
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

/// In place of a packet on an ordered link: the news that its connection broke.
pub(super) const BROKEN: u32 = u32::MAX;

/// The copies of one packet that are in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Copies {
    pub(super) packet: u32,
    pub(super) from: u32,
    /// How many have yet to arrive. If they are endless, that is kept only where liveness needs it.
    pub(super) count: u32,
    /// Whether it can arrive any number of times: the network repeats it, or its sender could.
    pub(super) endless: bool,
}

/// In order of the sender, and then of the packet's number or, on ordered links, of sending.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Inbox(pub(super) Vec<Copies>);

impl Inbox {
    pub(super) fn add(&mut self, new: Copies, links: Links) {
        if links.ordered {
            return self.0.insert(self.0.partition_point(|it| it.from <= new.from), new);
        }
        match self.0.binary_search_by_key(&(new.from, new.packet), |it| (it.from, it.packet)) {
            Err(at) => self.0.insert(at, new),
            Ok(at) => {
                let old = &mut self.0[at];
                match (old.endless, new.endless) {
                    (false, false) | (true, true) => old.count += new.count,
                    (false, true) => *old = new,
                    (true, false) => {}
                }
            }
        }
    }

    /// The places of the packets that can arrive next.
    pub(super) fn next(&self, links: Links) -> impl Iterator<Item = usize> {
        let is_first = |at: usize| at == 0 || self.0[at - 1].from != self.0[at].from;
        (0..self.0.len())
            .filter(move |&at| self.0[at].packet != BROKEN && (!links.ordered || is_first(at)))
    }

    /// What is left once the node has heard of a break with `peer`, if it has yet to. The news can
    /// come at any point, since the packets before it may have been lost in the break.
    pub(super) fn after_news(&self, peer: u32) -> Option<Self> {
        let news = self.0.iter().position(|it| (it.from, it.packet) == (peer, BROKEN))?;
        let mut rest = self.clone();
        rest.0.drain(self.0.partition_point(|it| it.from < peer)..=news);
        Some(rest)
    }

    /// What is left once a copy of the packet at this place has arrived, or been lost.
    pub(super) fn without(&self, at: usize, lost: bool) -> Self {
        let mut rest = self.clone();
        let copies = &mut rest.0[at];
        copies.count = copies.count.saturating_sub(1);
        if copies.count == 0 && (lost || !copies.endless) {
            rest.0.remove(at);
        }
        rest
    }

    /// The most packets that are in flight from one sender, and are counted.
    pub(super) fn longest_link(&self) -> usize {
        let counted = |link: &[Copies]| {
            link.iter().filter(|it| it.packet != BROKEN).map(|it| it.count as usize).sum()
        };
        self.0.chunk_by(|one, other| one.from == other.from).map(counted).max().unwrap_or(0)
    }
}
