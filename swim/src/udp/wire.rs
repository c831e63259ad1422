//! The bytes of a packet.

use std::net::SocketAddr;

use crate::{FRAMING, Message};

const MAGIC: &[u8; 4] = b"SWIM";
/// A node drops packets of any other version.
const VERSION: u8 = 1;
const HEADER: usize = MAGIC.len() + 1 + size_of::<u64>();
const _: () = assert!(HEADER <= FRAMING);

/// Why a packet is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dropped {
    /// It is longer than the packet size.
    Oversized,
    /// It is of another protocol, version or cluster, or is not from the address that it names.
    Foreign,
    /// What follows its header is not one message.
    Bad,
}

/// The wire format of one cluster: `SWIM`, a version, the hash of the cluster's name, and then a
/// [`Message`] in postcard.
#[derive(Clone, Copy, Debug)]
pub struct Wire {
    header: [u8; HEADER],
    packet_size: usize,
}

impl Wire {
    /// The format of the cluster with this name, whose packets have at most so many bytes.
    pub fn new(cluster: &str, packet_size: usize) -> Self {
        // FNV-1a, which no release can change.
        let hash = cluster.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        let mut header = [VERSION; HEADER];
        header[..MAGIC.len()].copy_from_slice(MAGIC);
        header[MAGIC.len() + 1..].copy_from_slice(&hash.to_be_bytes());
        Self { header, packet_size }
    }

    /// The packet for a message.
    pub fn encode(&self, message: &Message<SocketAddr>) -> Vec<u8> {
        postcard::to_extend(message, self.header.to_vec()).expect("memory takes any message")
    }

    /// The message in a packet that came from `source`.
    pub fn decode(
        &self,
        packet: &[u8],
        source: SocketAddr,
    ) -> Result<Message<SocketAddr>, Dropped> {
        if packet.len() > self.packet_size {
            return Err(Dropped::Oversized);
        }
        let body = packet.strip_prefix(&self.header).ok_or(Dropped::Foreign)?;
        let Ok((message, [])) = postcard::take_from_bytes::<Message<SocketAddr>>(body) else {
            return Err(Dropped::Bad);
        };
        // Answers go to the address that it names.
        let named = message.from.address;
        let genuine = (named.ip(), named.port()) == (source.ip(), source.port());
        genuine.then_some(message).ok_or(Dropped::Foreign)
    }
}
