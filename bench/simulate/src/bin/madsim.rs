//! foca under madsim, through its raw endpoint, which copies no packet.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use bench_simulate::{CRASH, END, LATENCY, LOSS_PERCENT, Member, Tally, Task, measure};
use madsim::net::Endpoint;
use madsim::runtime::Runtime;
use madsim::time::{Instant, sleep, sleep_until};

/// An address inside the simulated network.
fn address(node: usize) -> SocketAddr {
    (Ipv4Addr::from_bits(0x0a00_0001 + node as u32), 7946).into()
}

#[expect(clippy::disallowed_methods, reason = "madsim makes this clock the simulated one")]
async fn host(node: usize, nodes: usize, seed: u64, shared: Arc<Mutex<Option<Member>>>) {
    let endpoint = Endpoint::bind(address(node)).await.expect("the address is free");
    let (start, mut task) = (Instant::now(), Task::default());
    *shared.lock().expect("no task panics") = Some(Member::start(node, nodes, seed, &mut task));
    let mut receiving = Box::pin(endpoint.recv_from_raw(0));
    let (mut deadline, mut sleeping) = (task.deadline(), sleep_until(start + task.deadline()));
    loop {
        for (to, packet) in task.outbox.drain(..) {
            endpoint.send_to_raw(address(to), 0, Box::new(packet)).await.expect("it is bound");
        }
        if deadline != task.deadline() {
            (deadline, sleeping) = (task.deadline(), sleep_until(start + task.deadline()));
        }
        let received = tokio::select! {
            biased;
            received = &mut receiving => Some(received.expect("it is bound").0),
            () = &mut sleeping => None,
        };
        task.now = start.elapsed();
        let mut member = shared.lock().expect("no task panics");
        let member = member.as_mut().expect("it has started");
        match received {
            Some(packet) => {
                receiving.set(endpoint.recv_from_raw(0));
                member.receive(packet.downcast_ref::<Vec<u8>>().expect("it is bytes"), &mut task);
            }
            None => task.fire_due_timers(member),
        }
    }
}

#[expect(clippy::disallowed_types, reason = "madsim takes its rate as a float")]
fn run(nodes: usize, seed: u64) -> Tally {
    let mut config = madsim::Config::default();
    config.net.packet_loss_rate = f64::from(LOSS_PERCENT) / 100.0;
    config.net.send_latency = LATENCY;
    let runtime = Runtime::with_seed_and_config(seed, config);
    let members: Vec<Arc<Mutex<Option<Member>>>> = (0..nodes).map(|_| Arc::default()).collect();
    let spawn = |(node, member)| {
        let handle = runtime.create_node().ip(address(node).ip()).build();
        handle.spawn(host(node, nodes, seed, member));
        handle.id()
    };
    let ids: Vec<_> = members.iter().cloned().enumerate().map(spawn).collect();
    runtime.block_on(async {
        sleep(CRASH).await;
        madsim::runtime::Handle::current().kill(ids[nodes - 1]);
        sleep(END - CRASH).await;
    });
    let take = |member: &Arc<Mutex<Option<Member>>>| member.lock().ok()?.take();
    Tally::of(members.iter().filter_map(take).collect::<Vec<_>>().iter())
}

fn main() {
    measure(run);
}
