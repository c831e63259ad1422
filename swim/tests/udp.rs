//! The driver on a network in memory, and the wire format.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config as Cases, RngSeed};
use stepwell_core::Error;
use stepwell_core::logs::LineId;
use stepwell_swim::trace::FORMAT;
use stepwell_swim::udp::{Config, Counters, Dropped, Transport, Wire, run_swim};
use stepwell_swim::{Body, Identity, Message, Record, State, Update};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{sleep, timeout};

type Datagram = (Vec<u8>, SocketAddr);

/// The mailbox of each address.
#[derive(Clone, Default)]
struct Network(Arc<Mutex<BTreeMap<SocketAddr, UnboundedSender<Datagram>>>>);

struct Socket {
    address: SocketAddr,
    network: Network,
    inbox: UnboundedReceiver<Datagram>,
}

impl Network {
    fn bind(&self, port: u16) -> Socket {
        let (sender, inbox) = unbounded_channel();
        self.0.lock().unwrap().insert(address(port), sender);
        Socket { address: address(port), network: self.clone(), inbox }
    }
}

impl Transport for Socket {
    async fn send(&mut self, packet: &[u8], to: SocketAddr) -> io::Result<()> {
        let mailbox = self.network.0.lock().unwrap().get(&to).cloned();
        let sent = mailbox.and_then(|mailbox| mailbox.send((packet.to_vec(), self.address)).ok());
        sent.ok_or(io::ErrorKind::HostUnreachable.into())
    }

    async fn receive(&mut self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        let (packet, source) = self.inbox.recv().await.unwrap();
        buffer[..packet.len()].copy_from_slice(&packet);
        Ok((packet.len(), source))
    }
}

fn address(port: u16) -> SocketAddr {
    ([127, 0, 0, 1], port).into()
}

fn identity(port: u16) -> Identity<SocketAddr> {
    Identity { address: address(port), generation: 0 }
}

fn config(port: u16, life: u64) -> Config {
    Config { seeds: vec![address(1)], ..Config::new(address(port), life) }
}

fn ping(from: u16) -> Message<SocketAddr> {
    let body = Body::Ping { seq: 300, target: identity(1) };
    let updates = vec![Update::new(identity(3), Record::new(State::Suspect, 7))];
    Message { from: identity(from), incarnation: 1, body, accusation: None, updates }
}

/// One life of a node: from `start` until it leaves at `stop`, unless it is killed at `kill`.
async fn life(network: &Network, port: u16, [start, stop, kill]: [u64; 3]) -> String {
    sleep(Duration::from_secs(start)).await;
    let (config, mut log) = (config(port, start), String::new());
    let stop = sleep(Duration::from_secs(stop - start));
    let node = run_swim(&config, network.bind(port), stop, |news| {
        log += news.records;
        Ok(())
    });
    let _ = timeout(Duration::from_secs(kill - start), node).await.map(Result::unwrap);
    log
}

/// Node 3 is killed and comes back, and node 4 leaves.
async fn cluster() -> [String; 5] {
    let network = &Network::default();
    let logs = tokio::join!(
        life(network, 1, [0, 100, 999]),
        life(network, 2, [0, 101, 999]),
        life(network, 3, [1, 999, 10]),
        life(network, 3, [60, 102, 999]),
        life(network, 4, [2, 80, 999]),
    );
    logs.into()
}

fn with_a_paused_clock<T>(work: impl Future<Output = T>) -> T {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.unwrap().block_on(work)
}

#[test]
fn a_run_gives_identical_logs_twice_and_they_are_valid() {
    let logs = with_a_paused_clock(cluster());
    assert_eq!(logs, with_a_paused_clock(cluster()));
    for change in [
        r#""dead","member":"127.0.0.1:3","incarnation":0"#,
        r#""alive","member":"127.0.0.1:3","incarnation":1"#,
        r#""dead","member":"127.0.0.1:4","incarnation":0,"peer":"127.0.0.1:4""#,
    ] {
        assert!(logs[0].contains(change), "{change} is not in {}", logs[0]);
    }

    let log = logs.concat();
    let records = (1..)
        .zip(log.lines())
        .map(|(line, text)| (LineId::new(0, line), &text[FORMAT.marker.len()..]));
    assert_eq!(stepwell_swim::swim().validate_records(records, Some(4)).unwrap().problem, None);
}

#[test]
fn the_start_record_has_the_first_incarnation() {
    let (network, mut config, mut log) = (Network::default(), config(1, 0), String::new());
    config.settings.first_incarnation = 7;
    let node = run_swim(&config, network.bind(1), async {}, |news| {
        log += news.records;
        Ok(())
    });
    with_a_paused_clock(node).unwrap();
    assert!(log.lines().next().unwrap().contains(r#""incarnation":7"#), "{log}");
}

#[test]
fn bad_oversized_and_foreign_packets_are_counted_and_dropped() {
    let network = Network::default();
    let (node, mut peer, config) = (network.bind(1), network.bind(2), config(1, 0));
    let good = Wire::new("", 1_400).encode(&ping(2));
    let packets = [
        good[..good.len() - 1].to_vec(),
        [&good[..], &[0]].concat(),
        [&good[..], &[0; 1_400]].concat(),
        vec![],
        [&b"SWIM\x02"[..], &good[5..]].concat(),
        Wire::new("another", 1_400).encode(&ping(2)),
        Wire::new("", 1_400).encode(&ping(9)),
    ];
    let stop = async {
        for packet in &packets {
            peer.send(packet, address(1)).await.unwrap();
        }
        sleep(Duration::from_secs(5)).await;
    };
    let mut events = 0;
    let counters = with_a_paused_clock(run_swim(&config, node, stop, |news| {
        events += news.events.len();
        Ok(())
    }));
    let expected = Counters { bad: 2, oversized: 1, foreign: 4, ..Counters::default() };
    assert_eq!((counters.unwrap(), events), (expected, 1), "its only event is its leave");
}

#[test]
fn no_packet_tells_of_a_change_that_could_not_be_logged() {
    let network = Network::default();
    let (node, mut peer, config) = (network.bind(1), network.bind(2), config(1, 0));
    let result = with_a_paused_clock(async {
        peer.send(&Wire::new("", 1_400).encode(&ping(2)), address(1)).await.unwrap();
        run_swim(&config, node, sleep(Duration::from_secs(5)), |news| match news.events {
            [] => Ok(()),
            _ => Err(Error::Input("the disk is full".into())),
        })
        .await
    });
    assert_eq!(result.unwrap_err().to_string(), "the disk is full");
    assert!(peer.inbox.is_empty());
}

#[test]
fn addresses_that_cannot_work_are_refused() {
    for (own, seed, why) in [
        ("127.0.0.1:0", "127.0.0.1:0", "has no port"),
        ("[::1]:1", "[::ffff:127.0.0.1]:2", "another IP version"),
        ("127.0.0.1:1", "127.0.0.1:0", "has no port"),
        ("127.0.0.1:1", "[::1]:2", "another IP version"),
        ("[fe80::1%2]:1", "[::1]:2", "has a zone"),
    ] {
        let config =
            Config { seeds: vec![seed.parse().unwrap()], ..Config::new(own.parse().unwrap(), 0) };
        assert!(config.validate().unwrap_err().to_string().contains(why), "{own}, {seed}");
    }
}

#[test]
fn only_the_address_of_one_host_passes_however_it_is_written() {
    let validate = |own: &str, seed: &str| {
        let [own, seed] = [own, seed].map(|ip| SocketAddr::new(ip.parse().unwrap(), 1));
        Config { seeds: vec![seed], ..Config::new(own, 0) }.validate()
    };
    let mut cases = vec![];
    for ip in ["0.0.0.0", "0.0.0.1", "255.255.255.255", "127.255.255.255", "224.0.0.1", "239.1.1.1"]
    {
        cases.extend([(ip.to_owned(), "127.0.0.1"), (format!("::ffff:{ip}"), "::ffff:127.0.0.1")]);
    }
    cases.extend(["::", "::0.0.0.0", "ff02::1"].map(|ip| (ip.to_owned(), "::1")));
    for (bad, good) in cases {
        validate(good, good).unwrap();
        for refused in [validate(&bad, good), validate(good, &bad)] {
            assert!(
                refused.unwrap_err().to_string().contains("not the address of one host"),
                "{bad}"
            );
        }
    }
}

/// Always has another packet, each of which takes a millisecond.
struct Flood(Socket);

impl Transport for Flood {
    async fn send(&mut self, packet: &[u8], to: SocketAddr) -> io::Result<()> {
        self.0.send(packet, to).await
    }

    async fn receive(&mut self, _: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        // The clock moves at once, and the yield that would follow is dropped.
        let advance = tokio::time::advance(Duration::from_millis(1));
        tokio::select! { biased; () = advance => {}, () = async {} => {} }
        Ok((0, address(9)))
    }
}

#[test]
fn a_flood_stops_neither_the_timers_nor_a_leave() {
    let network = Network::default();
    let (node, seed, config) = (Flood(network.bind(2)), network.bind(1), config(2, 0));
    let stop = async { sleep(Duration::from_secs(10)).await };
    let counters = with_a_paused_clock(run_swim(&config, node, stop, |_| Ok(()))).unwrap();
    assert!(counters.foreign > 5_000 && seed.inbox.len() > 5, "{counters}");
}

#[test]
fn version_1_of_the_wire_format_stays_as_it_is() {
    let packet = [
        &b"SWIM\x01\xaf\x63\xdc\x4c\x86\x01\xec\x8c"[..],
        &[0, 127, 0, 0, 1, 2, 0, 1],
        &[0, 0xac, 0x02, 0, 127, 0, 0, 1, 1, 0],
        &[0, 1, 0, 127, 0, 0, 1, 3, 0, 7, 1, 0],
    ]
    .concat();
    assert_eq!(Wire::new("a", 1_400).encode(&ping(2)), packet);
    assert_eq!(Wire::new("a", 1_400).decode(&packet, address(2)), Ok(ping(2)));
}

#[test]
fn the_largest_message_fits_its_declared_size() {
    let member = Identity { address: "[::1]:65535".parse().unwrap(), generation: u32::MAX };
    let update = Update { member, incarnation: u32::MAX, state: State::Dead, accuser: u16::MAX };
    for updates in [1, 40, 1_900] {
        let message = Message {
            from: member,
            incarnation: u32::MAX,
            body: Body::PingReq { seq: u32::MAX, target: member },
            accusation: Some(update),
            updates: vec![update; updates],
        };
        let wire = Wire::new("", Message::<SocketAddr>::size(updates));
        assert_eq!(wire.decode(&wire.encode(&message), member.address), Ok(message));
    }
}

proptest! {
    #![proptest_config(Cases { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Cases::default() })]

    #[test]
    fn a_damaged_packet_is_dropped_or_is_a_message(edits: Vec<(u8, u8)>, cut in 0..4_usize) {
        let wire = Wire::new("", 1_400);
        let mut packet = wire.encode(&ping(2));
        for &(at, byte) in edits.iter().take(2) {
            let at = usize::from(at) % packet.len();
            packet[at] = byte;
        }
        packet.truncate(packet.len() - cut / 3);
        match wire.decode(&packet, address(2)) {
            Ok(message) => prop_assert_eq!(wire.decode(&wire.encode(&message), address(2)), Ok(message)),
            Err(dropped) => prop_assert_ne!(dropped, Dropped::Oversized),
        }
    }
}
