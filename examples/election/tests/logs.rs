//! The property that judges simulated runs judges logs too.

use election::elector::{Elector, Message, Timer};
use stepwell_core::logs::LineId;
use stepwell_core::sim::Setup;
use stepwell_core::{Host, Input, NodeId, Time};

const MARKER: &str = "ELECTION_TRACE";

/// Logs one life of a node that starts with an empty disk and handles `inputs`, a second apart.
fn life(id: NodeId, life: u32, inputs: &[Input<Message, Timer>], log: &mut Vec<u8>) {
    let host = Host::new(MARKER, Setup { settings: &(), nodes: 3, seed: 0 }, id, log);
    let mut host = host.restarting(life, Elector::default()).unwrap();
    host.step(Time::ZERO, Input::Start { new_identity: true }).unwrap();
    for (second, input) in (1..).zip(inputs) {
        host.step(Time::secs(second), input.clone()).unwrap();
    }
}

#[test]
fn logs_with_two_leaders_in_a_term_are_rejected() {
    let mut log = vec![];
    let vote = Input::Receive { from: 2, message: Message::Vote(1) };
    for candidate in [0, 1] {
        life(candidate, 1, &[Input::Timer(Timer::Election), vote.clone()], &mut log);
        // The voter loses its disk between the two requests.
        let request = Input::Receive { from: candidate, message: Message::RequestVote(1) };
        life(2, 1 + candidate as u32, &[request], &mut log);
    }
    let log = String::from_utf8(log).unwrap();
    let records = log.lines().map(|line| line.strip_prefix(MARKER).unwrap().trim_start());
    let lines = (1..).map(|line| LineId::new(0, line));
    let replayed = election::election().logs(MARKER).validate_records(lines.zip(records), None);
    let violation = replayed.unwrap().problem.unwrap().violation;
    assert_eq!(violation.rule, "one-leader-a-term", "{}", violation.message);
}
