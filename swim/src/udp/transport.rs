//! What carries packets.

use std::io;
use std::net::SocketAddr;

use tokio::net::UdpSocket;

/// A datagram socket. Packets may be lost, repeated and reordered.
pub trait Transport {
    /// Sends a packet. An error counts as its loss.
    fn send(
        &mut self,
        packet: &[u8],
        to: SocketAddr,
    ) -> impl Future<Output = io::Result<()>> + Send;

    /// Waits for a packet, and gives its length and its source. If the future is dropped, no packet
    /// may be lost. An error stops the node.
    fn receive(
        &mut self,
        buffer: &mut [u8],
    ) -> impl Future<Output = io::Result<(usize, SocketAddr)>> + Send;
}

impl Transport for UdpSocket {
    async fn send(&mut self, packet: &[u8], to: SocketAddr) -> io::Result<()> {
        self.send_to(packet, to).await.map(drop)
    }

    async fn receive(&mut self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        use io::ErrorKind::{ConnectionRefused, ConnectionReset};
        loop {
            match self.recv_from(buffer).await {
                // Some systems report here that an earlier packet found nobody listening.
                Err(error) if matches!(error.kind(), ConnectionRefused | ConnectionReset) => {}
                received => return received,
            }
        }
    }
}
