//! The properties and the counters that apply to a subject.

use stepwell_core::sim::{HYGIENE, Property};

use crate::Subject;
use crate::spec;

pub(super) const ACCURACY: &str = "accuracy";
pub(super) const COMPLETENESS: &str = "completeness";
pub(crate) const CONVERGENCE: &str = "convergence";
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
    let [monotonic_view, justified_incarnation, justified_death] = spec::PROPERTIES;
    let always = |name, unexercised| Property::always(name).unexercised(unexercised);
    let unless = |property: Property, needs: &[(bool, &'static str)]| {
        let unmet = needs.iter().find(|(met, _)| !met);
        unmet.map_or(property.clone(), |&(_, reason)| Property::excluded(property.name(), reason))
    };
    vec![
        monotonic_view,
        unless(justified_incarnation, &[incarnation]),
        justified_death,
        always(
            ACCURACY,
            "views never agreed while every probe had a path that loses nothing and is in time",
        ),
        unless(always(COMPLETENESS, "no node found a crashed member Dead"), &[in_turn]),
        unless(
            always(
                CONVERGENCE,
                "no run had a calm phase in which the subject promises to repair its views",
            ),
            &[repairs],
        ),
        Property::always(HYGIENE),
        unless(
            always(REFUTATION, "no node was handed an accusation of itself"),
            &[messages, incarnation],
        ),
        unless(always(MERGE, "no node received a packet"), &[messages]),
        unless(always(PROBE, "no node probed another"), &[messages]),
        unless(always(GOSSIP, "no packet carried gossip"), &[messages]),
        unless(always(LIFEGUARD, "no suspicion ran to its end"), &[messages, lifeguard]),
    ]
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
