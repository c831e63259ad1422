//! Who a member is, and where.

use std::fmt;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

/// Where packets are sent.
pub trait Address: Copy + Ord + fmt::Debug {
    /// The most bytes that one takes in a packet.
    const SIZE: usize;

    /// Its position, if addresses are numbered from 0. Members are then found without a search.
    fn position(self) -> Option<u16> {
        None
    }

    /// The address at a position, if addresses are numbered.
    fn at(_position: u16) -> Option<Self> {
        None
    }
}

impl Address for SocketAddr {
    /// A tag, an IPv6 address and a port.
    const SIZE: usize = 1 + 16 + 3;
}

/// A simulated address.
impl Address for u16 {
    /// As much as an IPv4 address with its tag and port, so that packets fill up as real ones do.
    const SIZE: usize = 1 + 4 + 3;

    #[inline]
    fn position(self) -> Option<u16> {
        Some(self)
    }

    #[inline]
    fn at(position: u16) -> Option<Self> {
        Some(position)
    }
}

/// A member. Two generations at one address are unrelated members, and need be in no order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Identity<A> {
    /// Where it listens.
    pub address: A,
    /// What tells it from others that listened there.
    pub generation: u32,
}

impl<A: fmt::Debug> fmt::Debug for Identity<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.generation {
            0 => write!(f, "{:?}", self.address),
            generation => write!(f, "{:?}#{generation}", self.address),
        }
    }
}
