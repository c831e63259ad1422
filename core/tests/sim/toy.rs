//! Node 0 pays each other node, and retries until it is acknowledged. With the bug `forgetful`, a
//! payee does not notice that it has seen a payment before.

use serde::{Deserialize, Serialize};
use stepwell_core::sim::*;
use stepwell_core::{Cluster, Context, Node, NodeId, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Terms {
    retry: Time,
    payments: u32,
    #[serde(skip)]
    forgetful: bool,
}

impl Default for Terms {
    fn default() -> Self {
        Self { retry: Time::secs(1), payments: 8, forgetful: false }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Message {
    Pay(u32),
    Ack(u32),
}

pub(crate) struct Account {
    payments: u32,
    forgetful: bool,
    acknowledged: Vec<u32>,
    seen: u32,
    balance: u32,
}

impl Node for Account {
    type Settings = Terms;
    type Message = Message;
    type Timer = ();
    type Event = String;

    fn start(terms: &Terms, cx: &mut Context<Self>) -> Self {
        cx.every(terms.retry, ());
        let acknowledged = vec![0; cx.nodes()];
        Self {
            payments: terms.payments,
            forgetful: terms.forgetful,
            acknowledged,
            seen: 0,
            balance: 0,
        }
    }

    fn receive(&mut self, from: NodeId, message: &Message, cx: &mut Context<Self>) {
        match *message {
            Message::Pay(number) => {
                if number > self.seen || self.forgetful {
                    self.balance += 1;
                    cx.emit(format!("takes payment {number}"));
                }
                self.seen = self.seen.max(number);
                cx.send(from, Message::Ack(number));
            }
            Message::Ack(number) => self.acknowledged[from] = self.acknowledged[from].max(number),
        }
    }

    fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
        for (payee, &paid) in self.acknowledged.iter().enumerate().skip(1) {
            if cx.id() == 0 && paid < self.payments {
                cx.send(payee, Message::Pay(paid + 1));
            }
        }
    }
}

pub(crate) fn bank() -> Simulation<Nodes<Account>> {
    let properties = [
        Property::always("paid-once"),
        Property::always("never-relevant").unexercised("nobody asked"),
        Property::excluded("interest", "the bank pays none"),
    ];
    simulate::<Account>("bank")
        .without([FaultKind::Leave])
        .checker(properties, |_| Audit)
        .counters(["payments", "refunds"])
        .bug("forgetful", |terms| terms.forgetful = true)
        .scenario("lossy", "random_faults = ['loss']")
        .draw(|_, rng| {
            let retry = Time::millis(rng.pick(&[700, 1_000]));
            Terms { retry, payments: rng.pick(&[8, 20]), forgetful: false }
        })
        .validate_settings(|terms, _| {
            let bad = BadSetting { key: "retry", message: "retry must be above zero".into() };
            if terms.retry == Time::ZERO { Err(bad) } else { Ok(()) }
        })
}

struct Audit;

impl Checker<Cluster<Account>> for Audit {
    fn step(&mut self, step: &Step<Cluster<Account>>, findings: &mut Findings) {
        let node = step.action.node;
        if let (Some(account), [_]) = (step.model.last(node), step.effects.events.as_slice()) {
            findings.exercise("paid-once");
            findings.count("payments");
            let Account { balance, seen, .. } = account;
            if balance > seen {
                findings
                    .fail("paid-once", &[node], || format!("node {node} has {balance} of {seen}"));
            }
        }
    }
}

pub(crate) fn seeds(end: u64) -> Sweep<'static> {
    Sweep::new(Seeds::new(0, end).unwrap())
}

pub(crate) fn buggy(end: u64) -> Sweep<'static> {
    Sweep { bug: Some("forgetful"), ..seeds(end) }
}

pub(crate) fn scenario(text: &str) -> Document {
    Document::new("test.toml", text)
}

/// Whether a replay took the very steps that its file recorded.
pub(crate) fn is_recorded_run(replay: &Summary) -> bool {
    serde_json::json!(replay)["replay"]["same_run"] == true
}
