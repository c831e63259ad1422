//! What the SWIM and Lifeguard papers predict. Run with `--nocapture` to see the figures.
#![expect(clippy::disallowed_types, clippy::float_arithmetic, reason = "statistics, outside a run")]

use std::collections::BTreeMap;

use stepwell_core::sim::{Document, Seeds, Sweep};
use stepwell_core::{Rng, Time};
use stepwell_swim::{Body, Event, Identity, Message, Settings, State, Swim, swim};

const LATENCY: Time = Time::millis(5);

/// A node, and the packet that it gets, or none for a tick.
type Input = (u16, Option<Message<u16>>);

/// Nodes on a network that loses nothing, with a record of all that they did.
struct Cluster {
    nodes: Vec<Swim<u16>>,
    rng: Rng,
    /// Packets and ticks, by time and then by order.
    agenda: BTreeMap<(Time, usize), Input>,
    scheduled: usize,
    deadlines: Vec<Time>,
    /// When a packet gets past a node, if it is there at a given time.
    gate: fn(u16, Time) -> Time,
    sent: Vec<(Time, Body<u16>)>,
    events: Vec<(Time, Event<u16>)>,
}

impl Cluster {
    /// A cluster that has joined, and gossiped about it, by 30 s.
    fn settled(size: u16, settings: Settings, gate: fn(u16, Time) -> Time) -> Self {
        let mut rng = Rng::new(size.into(), 0);
        let start = |address| {
            Swim::new(Identity { address, generation: 0 }, [0], settings, Time::ZERO, &mut rng)
        };
        let nodes = (0..size).map(start).collect();
        let (agenda, deadlines) = (BTreeMap::new(), vec![Time::MAX; size.into()]);
        let mut cluster = Self {
            nodes,
            rng,
            agenda,
            scheduled: 0,
            deadlines,
            gate,
            sent: vec![],
            events: vec![],
        };
        (0..size).for_each(|node| cluster.flush(node, Time::ZERO));
        cluster.run_until(Time::secs(30));
        (cluster.sent, cluster.events) = (vec![], vec![]);
        cluster
    }

    fn schedule(&mut self, at: Time, node: u16, message: Option<Message<u16>>) {
        self.scheduled += 1;
        self.agenda.insert((at, self.scheduled), (node, message));
    }

    fn flush(&mut self, from: u16, now: Time) {
        let node = &mut self.nodes[usize::from(from)];
        self.events.extend(node.drain_events().map(|event| (now, event)));
        let deadline = node.next_deadline();
        for (to, message) in node.drain_outbox().collect::<Vec<_>>() {
            self.sent.push((now, message.body));
            self.schedule((self.gate)(to, (self.gate)(from, now) + LATENCY), to, Some(message));
        }
        if std::mem::replace(&mut self.deadlines[usize::from(from)], deadline) != deadline {
            self.schedule(deadline.max(now), from, None);
        }
    }

    fn run_until(&mut self, end: Time) {
        while let Some(next) = self.agenda.first_entry().filter(|next| next.key().0 <= end) {
            let ((now, _), (node, message)) = next.remove_entry();
            match message {
                Some(message) => self.nodes[usize::from(node)].step(now, &message),
                None => self.nodes[usize::from(node)].tick(now, &mut self.rng),
            }
            self.flush(node, now);
        }
    }
}

fn seconds(time: Time) -> f64 {
    time.as_micros() as f64 / 1e6
}

#[test]
fn a_probe_of_a_live_member_fails_as_often_as_all_its_paths_do() {
    let document = Document::scenario(swim().catalog(), "lossy").unwrap();
    let sweep = Sweep { scenario: document, ..Sweep::new(Seeds::new(0, 20).unwrap()) };
    let counters = swim().sweep(&sweep).unwrap().counters;
    let (probes, failed) = (counters["probes"] as f64, counters["failed-probe"] as f64);
    let predicted = (1.0 - 0.9_f64.powi(2)) * (1.0 - 0.9_f64.powi(4)).powi(3);
    println!("{failed} of {probes} probes failed; {:.0} were predicted", predicted * probes);
    assert!(
        probes > 30_000.0
            && (failed - predicted * probes).abs() < 3.0 * (predicted * probes).sqrt()
    );
}

/// A crash changes nothing until someone probes the crashed member, so any member at any time
/// gives a sample.
#[test]
fn the_first_probe_of_a_member_comes_within_about_one_and_a_half_periods() {
    for (size, end, predicted) in [(5, 4_030, 1.40), (64, 330, 1.57)] {
        let mut cluster = Cluster::settled(size, Settings::default(), |_, now| now);
        cluster.run_until(Time::secs(end));
        let mut probed = vec![vec![]; size.into()];
        for &(at, body) in &cluster.sent {
            if let Body::Ping { target, .. } = body {
                probed[usize::from(target.address)].push(at);
            }
        }
        let wait = |times: &Vec<Time>, crash: Time| {
            seconds(times[times.partition_point(|&at| at <= crash)] - crash).ceil()
        };
        let crashes = || (30..end - 20).step_by(3).map(Time::secs);
        let waits: Vec<f64> =
            probed.iter().flat_map(|times| crashes().map(|at| wait(times, at))).collect();
        let mean = waits.iter().sum::<f64>() / waits.len() as f64;
        println!(
            "{size} nodes: first probed after {mean:.3} periods, over {} samples",
            waits.len()
        );
        // A wait deviates by less than one period.
        assert!((mean - predicted).abs() < 3.0 / (waits.len() as f64).sqrt());
    }
}

#[test]
fn news_spreads_in_logarithmic_time_at_a_constant_load() {
    const ROUNDS: u16 = 4;
    for size in [16, 64, 256] {
        let mut cluster = Cluster::settled(size, Settings::default(), |_, now| now);
        let mut total = 0.0;
        for round in 0..ROUNDS {
            // One member hears that another has refuted, and the rest must learn of it.
            let (began, member) = (Time::secs(30 + 15 * u64::from(round)), size - 1 - round);
            let from = cluster.nodes[usize::from(member)].identity();
            let word = Message {
                from,
                incarnation: 1,
                body: Body::Reconnect,
                accusation: None,
                updates: vec![],
            };
            cluster.schedule(began, 1, Some(word));
            cluster.run_until(began + Time::secs(15));
            let mut learnt = BTreeMap::new();
            for (at, event) in cluster.events.drain(..) {
                if let Event::Changed { record: Some(record), .. } = event {
                    learnt.entry(record.incarnation).or_insert(vec![]).push(at);
                }
            }
            // The member itself goes on to 2, on hearing of what looks like an earlier life.
            let last = learnt.last_entry().unwrap().remove();
            assert_eq!(last.len(), usize::from(size) - 1);
            total += seconds(last[last.len() - 1] - last[0]);
        }
        let periods = total / f64::from(ROUNDS);
        let load = cluster.sent.len() as f64 / f64::from(size) / f64::from(15 * ROUNDS);
        println!(
            "{size} nodes: news took {periods:.1} periods, at {load:.2} packets a node a period"
        );
        assert!(periods < f64::from(size).log2() && (2.0..2.2).contains(&load));
    }
}

/// As in the Lifeguard paper, a few members stall again and again: their timers run, but their
/// packets wait. A false positive is any member's holding a healthy one Dead.
#[test]
fn lifeguard_cuts_the_false_positives_that_slow_members_cause() {
    const SLOW: std::ops::Range<u16> = 1..5;
    let gate = |node: u16, now: Time| {
        let (cycle, stall) = (16_500_000, 16_000_000);
        let phase = (now.as_micros() + u64::from(node) * 3_000_000) % cycle;
        let stalled = SLOW.contains(&node) && now > Time::secs(30) && phase < stall;
        if stalled { now + Time::micros(stall - phase) } else { now }
    };
    let false_positives = |dynamic_suspicion, local_health, accusing_pings| {
        let settings =
            Settings { dynamic_suspicion, local_health, accusing_pings, ..Settings::default() };
        let mut cluster = Cluster::settled(24, settings, gate);
        cluster.run_until(Time::secs(330));
        let is_false = |(_, event): &&(Time, Event<u16>)| {
            matches!(event, Event::Changed { member, record: Some(record), .. }
                if record.state == State::Dead && !SLOW.contains(&member.address))
        };
        cluster.events.iter().filter(is_false).count()
    };
    let (off, on) = (false_positives(false, false, false), false_positives(true, true, true));
    let (suspicion, health) =
        (false_positives(true, false, false), false_positives(false, true, false));
    println!(
        "false positives: {off} off, {health} with local health, {suspicion} with dynamic suspicion, {on} on"
    );
    assert!(off > 50 * on.max(1) && health < off && suspicion < off);
}
