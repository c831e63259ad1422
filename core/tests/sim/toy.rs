//! Node 0 pays each other node, and retries until it is acknowledged. With the bug `forgetful`, a
//! payee does not notice that it has seen a payment before.

use serde::{Deserialize, Serialize};
use stepwell_core::sim::*;
use stepwell_core::{Cluster, Context, Node, NodeId, Rng, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Terms {
    retry: Time,
    payments: u32,
}

impl Default for Terms {
    fn default() -> Self {
        Self { retry: Time::secs(1), payments: 8 }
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
    type Settings = (Terms, bool);
    type Message = Message;
    type Timer = ();
    type Event = String;

    fn start((terms, forgetful): &(Terms, bool), cx: &mut Context<Self>) -> Self {
        cx.every(terms.retry, ());
        let acknowledged = vec![0; cx.nodes()];
        Self { payments: terms.payments, forgetful: *forgetful, acknowledged, seen: 0, balance: 0 }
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

pub(crate) struct Bank;

impl Protocol for Bank {
    type Settings = Terms;
    type Model = Cluster<Account>;
    type Checker = Self;

    fn declare(&self) -> Declaration {
        let mut declaration = Declaration::new("bank", "bank");
        declaration.faults.retain(|&kind| kind != FaultKind::Leave);
        declaration.properties = vec![
            Property::always("paid-once"),
            Property::always("never-relevant"),
            Property::excluded("interest", "the bank pays none"),
        ];
        declaration.counters = vec!["payments", "refunds"];
        declaration.bugs = vec!["forgetful"];
        declaration.scenarios = vec![("lossy", "random_faults = ['loss']")];
        declaration
    }

    fn draw(&self, _: usize, rng: &mut Rng) -> Terms {
        Terms { retry: Time::millis(rng.pick(&[700, 1_000])), payments: rng.pick(&[8, 20]) }
    }

    fn validate(&self, terms: &Terms, _: usize) -> Result<(), BadSetting> {
        let bad = BadSetting { key: "retry", message: "retry must be above zero".into() };
        if terms.retry == Time::ZERO { Err(bad) } else { Ok(()) }
    }

    fn model(&self, setup: Setup<Terms>, bug: Option<&str>) -> Self::Model {
        Cluster::new((setup.settings.clone(), bug.is_some()), setup.nodes, setup.seed)
    }

    fn checker(&self, _: Setup<Terms>) -> Self {
        Self
    }
}

impl Checker<Cluster<Account>> for Bank {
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
