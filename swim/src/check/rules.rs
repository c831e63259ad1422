//! The names of the rules, and which of them apply to a subject.

use stepwell_core::sim::{HYGIENE, Property};
use stepwell_core::{Time, text};

use crate::spec::{self, Change, JUSTIFIED_DEATH, JUSTIFIED_INCARNATION, MONOTONIC_VIEW};
use crate::{Style, Subject};

pub(super) const ACCURACY: &str = "accuracy";
pub(super) const COMPLETENESS: &str = "completeness";
pub(crate) const CONVERGENCE: &str = "convergence";
pub(super) const REFUTATION: &str = "refutation";
pub(super) const MERGE: &str = "merge";
pub(super) const PROBE: &str = "probe";
pub(super) const GOSSIP: &str = "gossip";
pub(super) const LIFEGUARD: &str = "lifeguard";

/// Defines a constant for each rule, and a list of each property's.
macro_rules! rules {
    ($($list:ident { $($rule:ident = $name:literal,)* })*) => {$(
        $(pub(super) const $rule: &str = $name;)*
        const $list: &[&str] = &[$($rule),*];
    )*};
}

rules! {
    MONOTONIC_VIEW_RULES {
        ORDER = "monotonic-view/order",
        REMOVAL = "monotonic-view/removal",
    }
    JUSTIFIED_INCARNATION_RULES {
        RECORD = "justified-incarnation/record",
        RAISE = "justified-incarnation/raise",
    }
    JUSTIFIED_DEATH_RULES {
        VERDICT = "justified-death/verdict",
        OWN_DEATH = "justified-death/own-death",
    }
    COMPLETENESS_RULES {
        STILL_ALIVE = "completeness/alive",
        STILL_SUSPECT = "completeness/suspect",
    }
    CONVERGENCE_RULES {
        AGREEMENT = "convergence/agreement",
        ENDLESS_SUSPICION = "convergence/suspicion",
    }
    HYGIENE_RULES {
        PACKET_SIZE = "hygiene/packet-size",
        PACKET_RATE = "hygiene/packet-rate",
        BACKLOG = "hygiene/backlog",
        DRAIN = "hygiene/drain",
        TOMBSTONES = "hygiene/tombstones",
        JOIN = "hygiene/join",
        STOP = "hygiene/leave",
        SILENCE = "hygiene/silence",
        EVENTS = "hygiene/events",
        CONTACTS = "hygiene/contacts",
    }
    REFUTATION_RULES {
        OUTRANK = "refutation/outrank",
        HEADER = "refutation/header",
        ACCUSER = "refutation/accuser",
        STALE_LEAVE = "refutation/leave",
        ANSWER = "refutation/answer",
        DEAD_SENDER = "refutation/dead-sender",
    }
    MERGE_RULES {
        UPDATE = "merge/update",
        PULL = "merge/pull",
        HEARSAY = "merge/hearsay",
    }
    PROBE_RULES {
        UNFOUNDED = "probe/unfounded-suspicion",
        EARLY = "probe/early-suspicion",
        MISSED = "probe/missed-suspicion",
        HELPERS = "probe/helpers",
        PACE = "probe/pace",
        ROUND_ROBIN = "probe/round-robin",
        ACK = "probe/ack",
        RELAY = "probe/relay",
        PERIOD = "probe/period",
        TIMEOUT = "probe/timeout",
        SUSPECTS = "probe/suspects",
        STRAY_ACK = "probe/stray-ack",
        LATE_RELAY = "probe/late-relay",
        NACK = "probe/nack",
    }
    GOSSIP_RULES {
        CURRENT = "gossip/current",
        QUOTA = "gossip/quota",
        FRESHEST = "gossip/freshest-first",
        LEAVE = "gossip/leave",
    }
    LIFEGUARD_RULES {
        DYNAMIC_SUSPICION = "lifeguard/suspicion",
        HEALTH = "lifeguard/health",
        ACCUSING_PING = "lifeguard/accusing-ping",
    }
}

impl Style {
    /// Every style rule, for [`Subject::STYLE`]. All other rules are guarantees.
    pub const ALL: &[&str] = &[
        CONTACTS,
        ANSWER,
        DEAD_SENDER,
        HEARSAY,
        PERIOD,
        TIMEOUT,
        SUSPECTS,
        STRAY_ACK,
        LATE_RELAY,
        NACK,
        CURRENT,
        QUOTA,
        FRESHEST,
        LEAVE,
        DYNAMIC_SUSPICION,
        HEALTH,
        ACCUSING_PING,
    ];
}

/// Whether `name` is a rule, or its property.
fn covers(name: &str, rule: &str) -> bool {
    rule == name || rule.split_once('/').is_some_and(|(property, _)| property == name)
}

/// Whether a rule is a guarantee, or a style rule that the subject asks for.
pub(super) fn applies<S: Subject>(rule: &str) -> bool {
    !Style::ALL.contains(&rule) || S::STYLE.iter().any(|name| covers(name, rule))
}

/// The style rules that change how a step is read, and not only what is reported.
#[derive(Clone, Copy)]
pub(crate) struct Asked {
    /// Every ping of a live member is a probe, and ends the one before it.
    pub(super) period: bool,
    pub(super) suspects: bool,
    pub(super) dead_sender: bool,
    pub(super) gossip: bool,
    pub(super) lifeguard: bool,
}

impl Asked {
    pub(crate) fn by<S: Subject>() -> Self {
        let any = |rules: &[&str]| rules.iter().any(|rule| applies::<S>(rule));
        Self {
            period: any(&[PERIOD]) || any(LIFEGUARD_RULES),
            suspects: any(&[SUSPECTS]),
            dead_sender: any(&[DEAD_SENDER]),
            gossip: any(GOSSIP_RULES),
            lifeguard: any(LIFEGUARD_RULES),
        }
    }
}

/// The rule under which a property of the specification refused a change.
pub(super) fn of_refusal(property: &'static str, change: Change) -> &'static str {
    match (property, change) {
        (MONOTONIC_VIEW, Change::Forget(_)) => REMOVAL,
        (MONOTONIC_VIEW, _) => ORDER,
        (JUSTIFIED_INCARNATION, Change::Raise(_)) => RAISE,
        (JUSTIFIED_INCARNATION, _) => RECORD,
        (JUSTIFIED_DEATH, Change::Hold(..)) => VERDICT,
        (JUSTIFIED_DEATH, _) => OWN_DEATH,
        _ => property,
    }
}

/// The properties that rest on a Suspect state, if the subject has none.
pub(crate) fn needing_suspicion<S: Subject>() -> &'static [&'static str] {
    match S::bounds(&S::Settings::default(), 2, 2).min_suspicion {
        Time::ZERO => &[MONOTONIC_VIEW, JUSTIFIED_DEATH, ACCURACY, REFUTATION, MERGE, PROBE],
        _ => &[],
    }
}

pub(crate) fn properties<S: Subject>() -> Vec<Property> {
    for name in S::STYLE {
        let known = Style::ALL.iter().any(|rule| covers(name, rule));
        assert!(known, "{name:?} is no style rule; those are {}", text::list(Style::ALL));
    }
    let asked = Asked::by::<S>();
    let incarnation = (S::EXPOSES.incarnation, "the subject does not show its own incarnation");
    let messages = (S::EXPOSES.messages, "the subject does not decode its messages");
    let style = |asked| (asked, "it has only style rules, and the subject asks for none");
    let [monotonic_view, justified_incarnation, justified_death] = spec::PROPERTIES;
    let always = |name, rules, why| Property::always(name).rules(rules).unexercised(why);
    let unless = |property: Property, needs: &[(bool, &'static str)]| {
        let unmet = needs.iter().find(|(met, _)| !met);
        unmet.map_or(property.clone(), |&(_, reason)| Property::excluded(property.name(), reason))
    };
    let refutation = match sees_refutations::<S>() {
        true => always(REFUTATION, REFUTATION_RULES, "no node was handed an accusation of itself"),
        // An accusation may never reach its suspect, so views fault no single run.
        false => Property::sometimes(REFUTATION)
            .rules(REFUTATION_RULES)
            .unexercised("no suspect came back to Alive at a higher incarnation"),
    };
    vec![
        monotonic_view.rules(MONOTONIC_VIEW_RULES),
        unless(justified_incarnation.rules(JUSTIFIED_INCARNATION_RULES), &[incarnation]),
        justified_death.rules(JUSTIFIED_DEATH_RULES),
        always(
            ACCURACY,
            &[],
            "views never agreed while every probe had a path that loses nothing and is in time",
        ),
        always(COMPLETENESS, COMPLETENESS_RULES, "no node found a crashed member Dead"),
        always(
            CONVERGENCE,
            CONVERGENCE_RULES,
            "no run had a calm phase in which the subject promises to repair its views",
        ),
        Property::always(HYGIENE).rules(HYGIENE_RULES),
        refutation,
        unless(always(MERGE, MERGE_RULES, "no node received a packet"), &[messages]),
        unless(always(PROBE, PROBE_RULES, "no node probed another"), &[messages]),
        unless(
            always(GOSSIP, GOSSIP_RULES, "no packet carried gossip"),
            &[messages, style(asked.gossip)],
        ),
        unless(
            always(LIFEGUARD, LIFEGUARD_RULES, "no suspicion ran to its end"),
            &[messages, style(asked.lifeguard)],
        ),
    ]
}

/// Whether each accusation, and the answer to it, can be seen.
pub(super) const fn sees_refutations<S: Subject>() -> bool {
    S::EXPOSES.messages && S::EXPOSES.incarnation
}

pub(crate) fn counters<S: Subject>() -> Vec<&'static str> {
    let asked = Asked::by::<S>();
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
        counters.extend(["probes", "failed-probe", "indirect-ack", "late-ack", "nack"]);
        counters.extend(asked.gossip.then_some("full-packet"));
        counters.extend(asked.lifeguard.then_some("confirmation"));
    }
    counters
}
