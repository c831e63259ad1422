//! Any packet is dropped, or is a message that a node can take and answer.
#![no_main]

use std::net::SocketAddr;

use libfuzzer_sys::fuzz_target;
use stepwell_core::{Rng, Time};
use stepwell_swim::udp::Wire;
use stepwell_swim::{Identity, Settings, Swim};

fuzz_target!(|packets: Vec<(u8, &[u8])>| {
    let [own, peer] = [1, 2].map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    let (settings, mut now, rng) = (Settings::default(), Time::ZERO, &mut Rng::new(0, 0));
    let wire = Wire::new("", settings.packet_size);
    let mut node = Swim::new(Identity { address: own, generation: 0 }, [peer], settings, now, rng);
    // The header and the sender's address, which a fuzzer would seldom get past.
    let head = b"SWIM\x01\xcb\xf2\x9c\xe4\x84\x22\x23\x25\x00\x7f\x00\x00\x01\x02";
    for (delay, bytes) in packets {
        for packet in [bytes, &[head, bytes].concat()] {
            if let Ok(message) = wire.decode(packet, peer) {
                assert_eq!(wire.decode(&wire.encode(&message), peer).as_ref(), Ok(&message));
                node.step(now, &message);
            }
        }
        now += Time::millis(u64::from(delay).pow(3));
        node.tick(now, rng);
        for (_, message) in node.drain_outbox() {
            assert_eq!(wire.decode(&wire.encode(&message), own), Ok(message));
        }
    }
});
