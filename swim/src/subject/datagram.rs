//! A message that travels as bytes.

use std::fmt;

use smallvec::SmallVec;

use super::Packet;

/// Bytes together with what they say, as the `Message` of a subject that sends bytes. It is decoded
/// once, when it is sent, and stories show it decoded.
#[derive(Clone)]
pub struct Datagram<I: Clone + 'static>(Box<Contents<I>>);

/// Boxed, since the simulator moves a message several times.
#[derive(Clone)]
struct Contents<I: Clone + 'static> {
    bytes: SmallVec<[u8; 64]>,
    packet: Packet<'static, I>,
}

impl<I: Clone> Datagram<I> {
    /// `bytes`, which say `packet`.
    pub fn new(bytes: &[u8], packet: Packet<'static, I>) -> Self {
        Self(Box::new(Contents { bytes: SmallVec::from_slice(bytes), packet }))
    }

    /// The bytes, for the recipient.
    pub fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// What they say, for [`Subject::decode`](super::Subject::decode).
    pub fn packet(&self) -> Packet<'_, I> {
        let packet = &self.0.packet;
        Packet {
            kind: packet.kind.clone(),
            sender: packet.sender.clone(),
            recipient: packet.recipient.clone(),
            accusation: packet.accusation.clone(),
            updates: packet.updates[..].into(),
            size: packet.size,
        }
    }
}

impl<I: Clone + fmt::Debug> fmt::Debug for Datagram<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let packet = &self.0.packet;
        write!(f, "{:?}", packet.kind)?;
        if let Some(recipient) = &packet.recipient {
            write!(f, " for {recipient:?}")?;
        }
        write!(f, " {:?}", Vec::from_iter(packet.news()))
    }
}
