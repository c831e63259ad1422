//! The properties and the counters that apply to a subject.

use stepwell_core::sim::{HYGIENE, Property};

use crate::Subject;
use crate::spec::{JUSTIFIED_DEATH, JUSTIFIED_INCARNATION, MONOTONIC_VIEW};

pub(super) const ACCURACY: &str = "accuracy";
pub(super) const COMPLETENESS: &str = "completeness";
pub(super) const CONVERGENCE: &str = "convergence";
pub(super) const REFUTATION: &str = "refutation";
pub(super) const MERGE: &str = "merge";
pub(super) const PROBE: &str = "probe";
pub(super) const GOSSIP: &str = "gossip";
pub(super) const LIFEGUARD: &str = "lifeguard";

pub(crate) fn properties<S: Subject>() -> Vec<Property> {
    let incarnation = (S::EXPOSES.incarnation, "the subject does not show its own incarnation");
    let messages = (S::EXPOSES.messages, "the subject does not decode its messages");
    let lifeguard = (S::EXPOSES.lifeguard, "the subject declares no Lifeguard");
    let repairs = (S::HABITS.repairs, "nothing in the subject repairs missed news");
    let in_turn = (S::HABITS.probes_in_turn, "the subject probes at random");
    let needs: [(_, &[(bool, &'static str)]); 12] = [
        (MONOTONIC_VIEW, &[]),
        (JUSTIFIED_INCARNATION, &[incarnation]),
        (JUSTIFIED_DEATH, &[]),
        (ACCURACY, &[]),
        (COMPLETENESS, &[in_turn]),
        (CONVERGENCE, &[repairs]),
        (HYGIENE, &[]),
        (REFUTATION, &[messages, incarnation]),
        (MERGE, &[messages]),
        (PROBE, &[messages]),
        (GOSSIP, &[messages]),
        (LIFEGUARD, &[messages, lifeguard]),
    ];
    let property = |(name, needs): (_, &[(bool, &'static str)])| {
        let unmet = needs.iter().find(|(met, _)| !met);
        unmet.map_or(Property::always(name), |&(_, reason)| Property::excluded(name, reason))
    };
    needs.map(property).to_vec()
}

pub(crate) fn counters<S: Subject>() -> Vec<&'static str> {
    let mut counters = vec![
        "crash-detected",
        "false-suspicion",
        "false-death",
        "revival",
        "renewal",
        "tombstone-expired",
        "healed-partition",
        "slow-convergence",
    ];
    counters.extend(S::EXPOSES.incarnation.then_some("refuted"));
    if S::EXPOSES.messages {
        counters.extend([
            "probes",
            "failed-probe",
            "indirect-ack",
            "late-ack",
            "nack",
            "full-packet",
        ]);
        counters.extend(S::EXPOSES.lifeguard.then_some("confirmation"));
    }
    counters
}
