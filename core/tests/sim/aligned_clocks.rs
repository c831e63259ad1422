//! The timeline on which logs with no common clock are judged.

use stepwell_core::logs::LineId;
use stepwell_core::sim::{FaultKind, Nodes, Protocol, Setup, Simulation, simulate};
use stepwell_core::trace::{Finality, Problem};
use stepwell_core::{Context, Host, Input, Node, NodeId, Time};

/// What a node does, as the name of a timer or as a message.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
enum Order {
    Take,
    Release,
    Send(NodeId, Box<Order>),
    After(u64, Box<Order>),
}

use Order::{Release, Take};

fn send(to: NodeId, order: Order) -> Order {
    Order::Send(to, order.into())
}

fn after(millis: u64, order: Order) -> Order {
    Order::After(millis, order.into())
}

/// The orders with which each node starts.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
struct Orders(Vec<Vec<Order>>);

/// Whether it holds the token.
struct Holder(bool);

impl Node for Holder {
    type Settings = Orders;
    type Message = Order;
    type Timer = Order;
    type Event = ();

    fn start(orders: &Orders, cx: &mut Context<Self>) -> Self {
        let mut node = Self(false);
        orders.0[cx.id()].iter().for_each(|order| node.timer(order, cx));
        node
    }

    fn receive(&mut self, _: NodeId, order: &Order, cx: &mut Context<Self>) {
        self.timer(order, cx);
    }

    fn timer(&mut self, order: &Order, cx: &mut Context<Self>) {
        match order.clone() {
            Take | Release => self.0 = matches!(order, Take),
            Order::Send(to, order) => cx.send(to, *order),
            Order::After(millis, order) => _ = cx.after(Time::millis(millis), *order),
        }
    }
}

fn token() -> Simulation<Nodes<Holder>> {
    let protocol = simulate::<Holder>("token").without([FaultKind::Pause]).logs("TOKEN");
    protocol.invariant("one-holder", |cluster| {
        match cluster.nodes().filter(|(_, node)| node.0).count() {
            0 | 1 => Ok(()),
            _ => Err("two hold the token".into()),
        }
    })
}

/// A node's first orders, and its later inputs with the milliseconds since its start.
type Life = (Vec<Order>, Vec<(u64, Input<Order, Order>)>);

/// What is wrong with the logs of these lives, which is the same wherever node 0's clock starts.
#[track_caller]
fn problem(protocol: &Protocol, lives: &[Life]) -> Option<Problem> {
    let orders = Orders(lives.iter().map(|(orders, _)| orders.clone()).collect());
    let [first, second] = [0, 600_000].map(|ahead| {
        let mut log = vec![];
        for (node, (_, inputs)) in lives.iter().enumerate() {
            let setup = Setup { settings: &orders, nodes: lives.len(), seed: 0 };
            let mut host = Host::<Holder, _>::new("TOKEN", setup, node, &mut log);
            let start = if node == 0 { ahead } else { 0 };
            for (at, input) in [(0, Input::Start { new_identity: false })].iter().chain(inputs) {
                host.step(Time::millis(start + at), input.clone()).unwrap();
            }
        }
        let records = str::from_utf8(&log).unwrap().lines().map(|line| &line["TOKEN ".len()..]);
        let records = (1..).map(|line| LineId::new(0, line)).zip(records);
        protocol.validate_records(records, None).unwrap().problem
    });
    let rule = |problem: &Option<Problem>| problem.as_ref().map(|it| it.violation.rule.clone());
    assert_eq!(rule(&first), rule(&second));
    first
}

fn fires(at: u64, order: Order) -> (u64, Input<Order, Order>) {
    (at, Input::Timer(order))
}

fn gets(at: u64, from: NodeId, message: Order) -> (u64, Input<Order, Order>) {
    (at, Input::Receive { from, message })
}

#[test]
fn nodes_that_never_hear_each_other_run_at_the_same_time() {
    let alone = (vec![after(1_000, Take), after(9_000, Release)], vec![fires(1_000, Take)]);
    let problem = problem(&token(), &[alone.clone(), alone]).unwrap();
    assert_eq!((&*problem.violation.rule, problem.finality), ("one-holder", Finality::Final));
}

#[test]
fn the_drift_of_a_third_clock_costs_no_more_margin_than_it_must() {
    // Node 0 keeps the token for 10 s after it offers it. Node 2's clock is 0.2% fast.
    let lives = |waits| {
        let (offer, echo) = (after(waits, Take), after(100_000, send(0, Release)));
        let orders = vec![
            Take,
            send(2, echo.clone()),
            after(89_000, send(1, offer.clone())),
            after(99_000, Release),
        ];
        let inputs = vec![
            fires(89_000, send(1, offer.clone())),
            fires(99_000, Release),
            gets(99_802, 2, Release),
        ];
        [
            (orders, inputs),
            (vec![], vec![gets(89_001, 0, offer), fires(89_001 + waits, Take)]),
            (vec![], vec![gets(1, 0, echo), fires(100_001, send(0, Release))]),
        ]
    };
    assert_eq!(problem(&token(), &lives(10_050)), None);
    let notes = problem(&token(), &lives(9_950)).unwrap().notes;
    assert!(notes.iter().any(|note| note.contains("a drift of up to 0.2")), "{notes:?}");
}

#[test]
fn a_round_trip_within_a_millisecond_is_no_drift() {
    let lives = |waits| {
        let (offer, echo) = (after(waits, Take), send(0, Take));
        let orders = vec![send(1, echo.clone()), send(1, offer.clone()), after(1_000, Release)];
        [
            (orders, vec![gets(0, 1, Take), fires(1_000, Release)]),
            (vec![], vec![gets(5, 0, echo), gets(5, 0, offer), fires(5 + waits, Take)]),
        ]
    };
    assert_eq!(problem(&token(), &lives(1_002)), None);
    let notes = problem(&token(), &lives(990)).unwrap().notes;
    assert!(notes.iter().all(|note| !note.contains("drift")), "{notes:?}");
}

#[test]
fn rounding_does_not_add_up_along_a_chain_of_messages() {
    // Node 0 has an echo from node 1 at once, and its offer is passed on up to node 6.
    let offer = |at| (at + 1..=6).rev().fold(after(1_003, Take), |order, to| send(to, order));
    let echo = send(0, Take);
    let timers = [(50, send(1, echo.clone())), (50, offer(0)), (1_050, Release)];
    let orders = timers.iter().map(|(at, order)| after(*at, order.clone())).collect();
    let mut lives = vec![(orders, Vec::from(timers.map(|(at, order)| fires(at, order))))];
    lives.extend((1..=6).map(|node| (vec![], vec![gets(0, node - 1, offer(node))])));
    lives[0].1.insert(2, gets(50, 1, Take));
    lives[1].1.insert(0, gets(0, 0, echo));
    lives[6].1.push(fires(1_003, Take));
    assert_eq!(problem(&token(), &lives), None);
}

#[test]
fn a_message_on_an_ordered_link_was_sent_after_the_one_before_it() {
    // The first offer is lost with its connection.
    let offer = after(1_100, Take);
    let timers = [
        (1_000, send(1, offer.clone())),
        (2_000, send(1, Release)),
        (5_000, send(1, offer.clone())),
        (6_000, Release),
    ];
    let orders = timers.iter().map(|(at, order)| after(*at, order.clone())).chain([Take]).collect();
    let lives = [
        (orders, timers.map(|(at, order)| fires(at, order)).into()),
        (vec![], vec![gets(1, 0, Release), gets(2, 0, offer), fires(1_102, Take)]),
    ];
    assert_eq!(problem(&token().ordered_links(), &lives), None);
}

#[test]
fn a_message_on_an_ordered_link_may_equal_one_that_was_lost() {
    let sent = [Take, Take, Release, Take, after(9, Take)];
    let arrived = [Take, after(9, Take)].map(|order| gets(1, 0, order));
    let lives = [(sent.map(|order| send(1, order)).into(), vec![]), (vec![], arrived.into())];
    assert_eq!(problem(&token().ordered_links(), &lives), None);
}

#[test]
fn a_violation_that_may_rest_on_delays_hides_no_other_failure() {
    let early = (vec![after(9_000, Release)], vec![fires(2_000, Release)]);
    let lives = [(vec![Take], vec![]), (vec![Take], vec![]), early];
    let problem = problem(&token().without([FaultKind::Delay]), &lives).unwrap();
    assert_eq!((&*problem.violation.rule, problem.finality), ("timer", Finality::Final));
}
