//! foca's bugs, shown with foca alone. Each test fails once its bug is fixed.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::time::Duration;

use foca::{
    AccumulatingRuntime, Codec, Config, Foca, Header, Member, Message, NoCustomBroadcast,
    PostcardCodec, State, Timer,
};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

fn address(port: u16) -> SocketAddr {
    ([127, 0, 0, 1], port).into()
}

/// One instance in the LAN profile, whose peers ack each ping unless they are silent.
struct Harness {
    foca: Foca<SocketAddr, PostcardCodec, Xoshiro256PlusPlus, NoCustomBroadcast>,
    runtime: AccumulatingRuntime<SocketAddr>,
    now: Duration,
    timers: Vec<(Duration, Timer<SocketAddr>)>,
    sent: Vec<Header<SocketAddr>>,
    /// The incarnation of the peers' acks, or none while they are silent.
    acks_at: Option<u16>,
}

impl Harness {
    fn knowing(peer: Member<SocketAddr>) -> Self {
        let config = Config::new_lan(NonZeroU32::new(3).unwrap());
        let foca = Foca::new(address(1), config, SeedableRng::seed_from_u64(0), PostcardCodec);
        let (runtime, now) = (AccumulatingRuntime::new(), Duration::ZERO);
        let mut harness =
            Self { foca, runtime, now, timers: vec![], sent: vec![], acks_at: Some(0) };
        harness.foca.apply_many([peer].into_iter(), true, &mut harness.runtime).unwrap();
        harness
    }

    fn hear(&mut self, src: SocketAddr, src_incarnation: u16, message: Message<SocketAddr>) {
        let (header, mut bytes) =
            (Header { src, src_incarnation, dst: *self.foca.identity(), message }, vec![]);
        PostcardCodec.encode_header(&header, &mut bytes).unwrap();
        self.foca.handle_data(&bytes, &mut self.runtime).unwrap();
    }

    fn run_until(&mut self, end: Duration) {
        loop {
            while let Some((_, bytes)) = self.runtime.to_send() {
                let header: Header<SocketAddr> = PostcardCodec.decode_header(bytes).unwrap();
                if let (Message::Ping(number), Some(at)) = (&header.message, self.acks_at) {
                    self.hear(header.dst, at, Message::Ack(*number));
                }
                self.sent.push(header);
            }
            while let Some((after, timer)) = self.runtime.to_schedule() {
                self.timers.push((self.now + after, timer));
            }
            self.timers.sort_by(|a, b| b.cmp(a));
            let Some((at, timer)) = self.timers.pop_if(|(at, _)| *at <= end) else { return };
            self.now = at;
            self.foca.handle_timer(timer, &mut self.runtime).unwrap();
        }
    }

    /// Leaves the first probe unanswered, which ends at 2 s.
    fn fail_one_probe(&mut self) {
        self.acks_at = None;
        self.run_until(Duration::from_millis(1_900));
        self.acks_at = Some(0);
        self.run_until(Duration::from_secs(2));
        assert_eq!(self.peer(), State::Suspect);
    }

    fn peer(&self) -> State {
        let mut members = self.foca.iter_membership_state();
        members.find(|member| *member.id() == address(2)).unwrap().state()
    }
}

const HOUR: Duration = Duration::from_secs(3_600);

#[test]
fn a_member_that_refuted_its_suspicion_is_told_that_it_is_down() {
    let mut harness = Harness::knowing(Member::alive(address(2)));
    harness.fail_one_probe();
    harness.acks_at = Some(1);
    harness.run_until(Duration::from_secs(10));
    assert_eq!(harness.peer(), State::Alive);
    assert!(harness.sent.iter().any(|header| header.message == Message::TurnUndead));
}

#[test]
fn a_suspicion_that_was_only_heard_of_never_ends() {
    let mut harness = Harness::knowing(Member::new(address(2), 0, State::Suspect));
    harness.run_until(HOUR);
    assert_eq!(harness.peer(), State::Suspect);

    // One failed probe is now fatal, with no accusation sent that the member could refute.
    harness.acks_at = None;
    harness.run_until(HOUR + Duration::from_millis(1_900));
    harness.acks_at = Some(0);
    harness.run_until(HOUR + Duration::from_secs(2));
    assert_eq!(harness.foca.updates_backlog(), 0);
    harness.run_until(HOUR + Duration::from_secs(10));
    assert_eq!(harness.peer(), State::Down);
}

#[test]
fn a_change_of_identity_leaves_a_suspicion_without_its_timer() {
    let [kept, changed] = [false, true].map(|change| {
        let mut harness = Harness::knowing(Member::alive(address(2)));
        harness.fail_one_probe();
        if change {
            harness.foca.change_identity(address(3), &mut harness.runtime).unwrap();
            harness.hear(address(2), 0, Message::Gossip);
        }
        harness.run_until(HOUR);
        harness.peer()
    });
    assert_eq!((kept, changed), (State::Down, State::Suspect));
}

#[test]
fn a_forwarded_ack_counts_whichever_member_it_is_from() {
    let [none, foreign] = [false, true].map(|forward| {
        let mut harness = Harness::knowing(Member::alive(address(2)));
        harness.hear(address(3), 0, Message::Gossip);
        harness.acks_at = None;
        harness.run_until(Duration::from_millis(1_500));
        let request = harness.sent.iter().find_map(|header| match header.message {
            Message::PingReq { probe_number, .. } => Some((header.dst, probe_number)),
            _ => None,
        });
        let (helper, probe_number) = request.unwrap();
        if forward {
            harness.hear(helper, 0, Message::ForwardedAck { origin: address(9), probe_number });
        }
        harness.run_until(Duration::from_secs(2));
        harness.foca.iter_members().filter(|member| member.state() == State::Suspect).count()
    });
    assert_eq!((none, foreign), (1, 0));
}
