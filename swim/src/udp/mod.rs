//! Runs a [`Swim`] node on a real network.
//!
//! Packets are neither authenticated nor encrypted, so it belongs on a trusted network.

mod config;
mod journal;
mod transport;
mod wire;

use std::fmt;
use std::hash::BuildHasher;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use rustc_hash::FxBuildHasher;
use stepwell_core::{Error, Rng, Time};
use tokio::time::{Instant, sleep_until};

pub use self::config::Config;
use self::journal::Journal;
pub use self::transport::Transport;
pub use self::wire::{Dropped, Wire};
use crate::{Event, Swim};

/// No datagram is longer, so none is cut short.
const BUFFER: usize = 1 << 16;
/// How many waiting packets are read before a timer that is due. One may be the ack that it waits
/// for, but a flood must not stop the clock.
const BURST: u32 = 256;

/// What one step of a node changed. The packets that tell of it have not been sent yet.
#[derive(Clone, Copy, Debug)]
pub struct News<'a> {
    /// The time since the node started.
    pub now: Time,
    /// The changes, in order.
    pub events: &'a [Event<SocketAddr>],
    /// Their `SWIM_TRACE` records, as whole lines.
    pub records: &'a str,
}

/// What became of a node's packets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Those that it sent.
    pub sent: u64,
    /// Those that the transport refused to send.
    pub unsent: u64,
    /// Those that it received and handled.
    pub received: u64,
    /// Those that it dropped as [`Dropped::Bad`].
    pub bad: u64,
    /// Those that it dropped as [`Dropped::Oversized`].
    pub oversized: u64,
    /// Those that it dropped as [`Dropped::Foreign`].
    pub foreign: u64,
}

impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { sent, unsent, received, bad, oversized, foreign } = self;
        write!(
            f,
            "packets: {sent} sent, {unsent} unsent, {received} received; \
             dropped: {bad} bad, {oversized} oversized, {foreign} foreign"
        )
    }
}

/// Runs a node until `stop` is ready, and then lets it leave gracefully.
///
/// `report` is called at the start, after each step that changed something, and at the end. If it
/// fails, the node stops at once, so that no packet tells of a change that its log lacks.
///
/// ```
/// use stepwell_swim::udp::{Config, run_swim};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let socket = tokio::net::UdpSocket::bind("127.0.0.1:0").await?;
/// let config = Config::new(socket.local_addr()?, 0);
/// let stop = tokio::time::sleep(std::time::Duration::from_millis(10));
/// let mut log = String::new();
/// run_swim(&config, socket, stop, |news| {
///     log += news.records;
///     Ok(())
/// })
/// .await?;
/// assert!(log.ends_with("\"kind\":\"end\"}\n"));
/// # Ok(())
/// # }
/// ```
pub async fn run_swim(
    config: &Config,
    mut transport: impl Transport,
    stop: impl Future<Output = ()>,
    mut report: impl FnMut(News<'_>) -> Result<(), Error>,
) -> Result<Counters, Error> {
    config.validate()?;
    let Config { identity, settings, life, .. } = *config;
    let wire = Wire::new(&config.cluster, settings.packet_size);
    let (started, mut now) = (Instant::now(), Time::ZERO);
    let rng = &mut Rng::new(life, FxBuildHasher.hash_one(identity));
    let mut swim = Swim::new(identity, config.seeds.iter().copied(), settings, now, rng);
    let (mut journal, mut counters) = (Journal::start(config), Counters::default());
    let (mut buffer, mut events, mut overdue) = (vec![0; BUFFER], vec![], 0);
    let mut stop = pin!(stop);
    loop {
        events.clear();
        events.extend(swim.drain_events());
        events.iter().for_each(|&event| journal.note(now, event));
        let left = events.last() == Some(&Event::Left);
        if left {
            journal.end(now);
        }
        if !journal.lines.is_empty() {
            report(News { now, events: &events, records: &journal.lines })?;
            journal.lines.clear();
        }
        for (to, message) in swim.drain_outbox() {
            match transport.send(&wire.encode(&message), to).await {
                Ok(()) => counters.sent += 1,
                Err(_) => counters.unsent += 1,
            }
        }
        if left {
            return Ok(counters);
        }

        let deadline = swim.next_deadline();
        overdue = if deadline <= now { overdue + 1 } else { 0 };
        tokio::select! {
            biased;
            () = &mut stop => {
                now = started.elapsed().into();
                swim.leave(rng);
            }
            received = transport.receive(&mut buffer), if overdue <= BURST => {
                now = started.elapsed().into();
                let (length, source) = received.map_err(Error::io(identity.address.to_string()))?;
                match wire.decode(&buffer[..length], source) {
                    Ok(message) => {
                        counters.received += 1;
                        swim.step(now, &message);
                    }
                    Err(Dropped::Bad) => counters.bad += 1,
                    Err(Dropped::Oversized) => counters.oversized += 1,
                    Err(Dropped::Foreign) => counters.foreign += 1,
                }
            }
            () = sleep_until(started + Duration::from(deadline)) => {
                (now, overdue) = (started.elapsed().into(), 0);
                swim.tick(now, rng);
            }
        }
    }
}
