//! Well-formed records of any meaning get one verdict, in whatever order they are read.
#![no_main]

use libfuzzer_sys::fuzz_target;
use stepwell_core::Time;
use stepwell_core::logs::LineId;
use stepwell_swim::spec::{Cause, Change, Declared};
use stepwell_swim::trace::{FORMAT, Writer};
use stepwell_swim::{Record, State};

/// The nodes, and then a second identity for each.
const NAMES: [&str; 6] = ["a", "b", "c", "a2", "b2", "c2"];

fuzz_target!(|steps: Vec<[u8; 4]>| {
    let (mut writers, mut now, mut lines) = ([None, None, None], Time::ZERO, vec![]);
    for (life, [who, what, which, how]) in (0..).zip(steps) {
        let (node, bit) = (usize::from(who % 3), |bit: u8| how >> bit & 1 == 1);
        let (member, at) = (NAMES[usize::from(which % 6)], u32::from(which / 64));
        let own = NAMES[node + 3 * usize::from(bit(0))];
        let declared = Declared {
            min_suspicion: Time::secs(2),
            tombstone_lifetime: bit(1).then_some(Time::secs(3)),
            dead_is_final: bit(2),
            takes_over_addresses: bit(3),
        };
        let change = match what % 10 {
            kind if kind == 0 || writers[node].is_none() => {
                writers[node] = Some(Writer::new(NAMES[node], life));
                Some(Change::Start { member: own, incarnation: (!bit(4)).then_some(at), declared })
            }
            1 => Some(Change::Hold(member, Record::new(State::Alive, at))),
            2 => Some(Change::Hold(member, Record::new(State::Suspect, at))),
            3 => Some(Change::Hold(member, Record::new(State::Dead, at))),
            4 => Some(Change::Forget(member)),
            5 => Some(Change::Raise(at)),
            6 => Some(Change::Renew(own, at)),
            7 => Some(Change::Yield),
            8 => Some(Change::Leave),
            _ => None,
        };
        now += Time::secs(u64::from(who / 64));
        let peer = bit(5).then_some(NAMES[usize::from(what / 86)]);
        let cause = [None, Some(Cause::Timer), Some(Cause::Heard(0)), Some(Cause::Heard(1))];
        let writer = writers[node].as_mut().unwrap();
        let line = match change {
            Some(change) => writer.change(now, change, peer, cause[usize::from(how / 64)]),
            None => writer.end(now),
        };
        lines.push((LineId::new(0, life + 1), line[FORMAT.marker.len()..].to_owned()));
    }
    let judge = |lines: &[(LineId, String)]| {
        let records = lines.iter().map(|(line, record)| (*line, &**record));
        let replayed = stepwell_swim::swim().validate_records(records, None).ok()?;
        Some((replayed.actions, replayed.problem.map(|it| (it.finality, it.violation.rule))))
    };
    let verdict = judge(&lines);
    lines.reverse();
    assert_eq!(judge(&lines), verdict);
});
