//! foca under turmoil, with a tick of 10 ms: the longest that still resolves the latency.

use std::cell::RefCell;
use std::net::{IpAddr, Ipv4Addr};
use std::rc::Rc;
use std::time::Duration;

use bench_simulate::{CRASH, END, LATENCY, LOSS_PERCENT, Member, Tally, Task, measure};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::time::{Instant, sleep_until};
use turmoil::net::UdpSocket;

const PORT: u16 = 7946;

/// An address inside the simulated network.
fn address(node: usize) -> IpAddr {
    Ipv4Addr::from_bits(0xc0a8_0001 + node as u32).into()
}

async fn host(
    node: usize,
    nodes: usize,
    seed: u64,
    shared: Rc<RefCell<Option<Member>>>,
) -> turmoil::Result {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, PORT)).await?;
    let (start, mut task, mut buffer) = (Instant::now(), Task::default(), [0; 1400]);
    // turmoil fails whole links, so single packets are lost here.
    let mut rng = SmallRng::seed_from_u64(!(seed << 16 | node as u64));
    shared.replace(Some(Member::start(node, nodes, seed, &mut task)));
    let mut sleep = std::pin::pin!(sleep_until(start));
    loop {
        for (to, packet) in task.outbox.drain(..) {
            if !rng.random_ratio(LOSS_PERCENT, 100) {
                socket.send_to(&packet, (address(to), PORT)).await?;
            }
        }
        if sleep.deadline() != start + task.deadline() {
            sleep.as_mut().reset(start + task.deadline());
        }
        let received = tokio::select! {
            biased;
            () = &mut sleep => None,
            received = socket.recv_from(&mut buffer) => Some(received?.0),
        };
        task.now = start.elapsed();
        let mut member = shared.borrow_mut();
        let member = member.as_mut().expect("it has started");
        match received {
            Some(length) => member.receive(&buffer[..length], &mut task),
            None => task.fire_due_timers(member),
        }
    }
}

fn run(nodes: usize, seed: u64) -> Tally {
    let mut sim = turmoil::Builder::new()
        .simulation_duration(END * 2)
        .tick_duration(Duration::from_millis(10))
        .min_message_latency(LATENCY.start)
        .max_message_latency(LATENCY.end)
        .udp_capacity(4 * nodes + 64)
        .rng_seed(seed)
        .build();
    let members: Vec<Rc<RefCell<Option<Member>>>> = (0..nodes).map(|_| Rc::default()).collect();
    for (node, member) in members.iter().cloned().enumerate() {
        sim.host(address(node), move || host(node, nodes, seed, member.clone()));
    }
    for until in [CRASH, END] {
        while sim.elapsed() < until {
            sim.step().expect("no host fails");
        }
        sim.crash(address(nodes - 1));
    }
    Tally::of(members.iter().filter_map(|member| member.take()).collect::<Vec<_>>().iter())
}

fn main() {
    measure(run);
}
