//! A search makes a few requests, and judges each history for linearizability.

use serde::{Deserialize, Serialize};
use stepwell_core::explore::Search;
use stepwell_core::history::{KeyValue, Request, Sequential, Value};
use stepwell_core::report::{PropertyStatus, Verdict};
use stepwell_core::sim::{Document, Nodes, Reproduce, Simulation, simulate};
use stepwell_core::{Call, Context, Node, NodeId, Rng, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Bug {
    #[default]
    None,
    LocalReads,
    EarlyAnswers,
    AppliedTwice,
    Forgetful,
    WrongId,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Settings {
    bug: Bug,
}

/// One register, which node 0 keeps and the others forward to.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Register {
    bug: Bug,
    value: Value,
    applied: Vec<u64>,
}

impl Node for Register {
    type Settings = Settings;
    type Message = Call;
    type Timer = ();
    type Event = ();

    fn start(settings: &Settings, _: &mut Context<Self>) -> Self {
        Self { bug: settings.bug, value: Value::Null, applied: vec![] }
    }

    fn restart(self, settings: &Settings, cx: &mut Context<Self>) -> Self {
        if self.bug == Bug::Forgetful { Self::start(settings, cx) } else { self }
    }

    fn request(&mut self, call: &Call, cx: &mut Context<Self>) {
        match (self.bug, KeyValue.is_read(&call.request())) {
            (Bug::LocalReads, true) => return cx.reply(call.id, &self.value),
            (Bug::EarlyAnswers, false) => cx.reply(call.id, Value::Null),
            _ => {}
        }
        cx.send(0, call.clone());
    }

    fn receive(&mut self, _: NodeId, call: &Call, cx: &mut Context<Self>) {
        let times = self.applied.iter().filter(|&&id| id == call.id).count();
        if times <= usize::from(self.bug == Bug::AppliedTwice) {
            self.applied.push(call.id);
            self.value = KeyValue.step(&self.value, &call.request(), None).unwrap();
            cx.reply(call.id + u64::from(self.bug == Bug::WrongId), &self.value);
        }
    }

    fn timer(&mut self, _: &(), _: &mut Context<Self>) {}
}

fn read_or_append(rng: &mut Rng, number: u64) -> Request {
    match rng.one_in(2) {
        true => Request::Read { key: Value::Null },
        false => Request::Append { key: Value::Null, text: number.to_string().into() },
    }
}

fn register() -> Simulation<Nodes<Register>> {
    simulate::<Register>("register")
        .without([stepwell_core::sim::FaultKind::Replace])
        .clients(KeyValue, read_or_append)
        .answers_within(Time::secs(1))
        .bug("local-reads", |it| it.bug = Bug::LocalReads)
        .bug("early-answers", |it| it.bug = Bug::EarlyAnswers)
        .bug("applied-twice", |it| it.bug = Bug::AppliedTwice)
        .bug("forgetful", |it| it.bug = Bug::Forgetful)
        .bug("wrong-id", |it| it.bug = Bug::WrongId)
        .explorable()
}

#[test]
fn a_correct_register_is_linearizable_in_every_order() {
    let explored = register().explore(Search::nodes(2).operations(3));
    assert_eq!(explored.properties["linearizability"].status, PropertyStatus::Held);
    assert_eq!(explored.properties["progress"].status, PropertyStatus::NotJudged);
    assert!(explored.bounds.contains(&"at most 3 client operations".to_owned()));
}

#[test]
fn unchecked_clients_are_judged_by_the_protocols_own_properties() {
    let protocol = simulate::<Register>("register")
        .unchecked_clients(read_or_append, read_or_append)
        .invariant("few", |cluster| match cluster.nodes().any(|(_, it)| it.applied.len() > 2) {
            true => Err("three requests were applied".into()),
            false => Ok(()),
        })
        .explorable();
    let verdict = |most| protocol.search(&Search::nodes(2).operations(most)).unwrap().verdict;
    assert_eq!([2, 3].map(verdict), [Verdict::Pass, Verdict::Fail]);
}

#[test]
fn each_bug_has_a_shortest_path_that_replays() {
    let folder = tempfile::tempdir().unwrap();
    for (bug, rule, steps) in [
        ("local-reads", "linearizability/order", 5),
        ("early-answers", "linearizability/order", 5),
        ("applied-twice", "linearizability/order", 7),
        ("forgetful", "linearizability/order", 8),
        ("wrong-id", "linearizability/reply", 4),
    ] {
        let (bug, out) = (Some(bug), Some(folder.path().into()));
        let search = Search { bug, out, ..Search::nodes(2).restarts(1) };
        let found = register().search(&search).unwrap().failures.remove(0);
        assert_eq!((&*found.rule, found.steps), (rule, Some(steps)), "{found:#?}");
        let repro = Document::read(found.repro.as_ref().unwrap().as_ref()).unwrap();
        let replay = |without_bug| {
            let options = Reproduce { without_bug, ..Reproduce::default() };
            register().reproduce_path(&repro, &options).unwrap()
        };
        assert_eq!(replay(false).failures, [found]);
        assert_eq!(replay(true).verdict, Verdict::Pass);
    }
}

#[test]
fn a_workload_with_too_many_requests_is_refused() {
    let workloads: [fn(&mut Rng, u64) -> Request; 2] = [
        |rng, _| Request::Read { key: (rng.below(1 << 20) as i64).into() },
        |rng, _| Request::Read { key: (rng.next_u64() as i64).into() },
    ];
    for workload in workloads {
        let protocol = simulate::<Register>("register").clients(KeyValue, workload).explorable();
        let error = protocol.search(&Search::nodes(2)).unwrap_err().to_string();
        assert!(error.contains("its workload can draw a request in over 1024 ways"), "{error}");
    }
}
