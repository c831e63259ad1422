//! Tells of send errors that last. To the node itself, each is only a lost packet.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;

use stepwell_swim::udp::Transport;

use super::output::Output;

/// How many sends in a row to one address must fail for a warning.
const LASTING: u64 = 3;

/// A transport that warns, again each time that the failures have grown tenfold.
pub(super) struct Watched<T> {
    transport: T,
    output: Output,
    /// For each address whose last send failed: how many have in a row, and when to warn next.
    failing: BTreeMap<SocketAddr, (u64, u64)>,
}

impl<T> Watched<T> {
    pub(super) fn new(transport: T, output: Output) -> Self {
        Self { transport, output, failing: BTreeMap::new() }
    }
}

impl<T: Transport + Send> Transport for Watched<T> {
    async fn send(&mut self, packet: &[u8], to: SocketAddr) -> io::Result<()> {
        let sent = self.transport.send(packet, to).await;
        if let Err(error) = &sent {
            let (failed, due) = self.failing.entry(to).or_insert((0, LASTING));
            *failed += 1;
            if failed >= due
                && self.output.warn(format!("{failed} sends in a row to {to} failed: {error}"))
            {
                *due = *failed * 10;
            }
        } else if let Some((failed @ LASTING.., _)) = self.failing.remove(&to) {
            self.output.warn(format!("sends to {to} work again, after {failed} failed"));
        }
        sent
    }

    async fn receive(&mut self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.transport.receive(buffer).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::console::Console;
    use crate::swim_node::{output, runtime};

    /// Refuses empty packets.
    struct Mock;

    impl Transport for Mock {
        async fn send(&mut self, packet: &[u8], _: SocketAddr) -> io::Result<()> {
            if packet.is_empty() { Err(io::Error::other("no route")) } else { Ok(()) }
        }

        async fn receive(&mut self, _: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
            std::future::pending().await
        }
    }

    #[test]
    fn only_errors_that_last_are_told_although_other_sends_work() {
        let (output, printer) = output::channel();
        runtime().unwrap().block_on(async {
            let mut watched = Watched::new(Mock, output);
            let [down, flaky] = [1, 2].map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
            for round in 0..40 {
                watched.send(b"", down).await.unwrap_err();
                let _ = watched.send(if round % 3 == 0 { b"x" } else { b"" }, flaky).await;
            }
            watched.send(b"x", down).await.unwrap();
        });
        let (mut out, mut err) = (vec![], vec![]);
        printer.run(&mut Console::new(&mut out, &mut err, false)).unwrap();
        assert_eq!(
            String::from_utf8(err).unwrap(),
            "warning: 3 sends in a row to 127.0.0.1:1 failed: no route\n\
             warning: 30 sends in a row to 127.0.0.1:1 failed: no route\n\
             warning: sends to 127.0.0.1:1 work again, after 40 failed\n"
        );
    }
}
