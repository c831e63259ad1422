//! The names of the rules, and which of them apply to a subject.

use stepwell_core::sim::{HYGIENE, Property, covers};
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
        SCALED_SUSPICION = "justified-death/scaled-suspicion",
        OWN_DEATH = "justified-death/own-death",
    }
    COMPLETENESS_RULES {
        STILL_ALIVE = "completeness/alive",
        STILL_SUSPECT = "completeness/suspect",
    }
    CONVERGENCE_RULES {
        AGREEMENT = "convergence/agreement",
        ENDLESS_SUSPICION = "convergence/suspicion",
        DISCOVERY = "convergence/discovery",
        SEEDS = "convergence/seeds",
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
        SECOND_HAND = "merge/second-hand",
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
        SCHEDULE = "probe/schedule",
        SUSPECTS = "probe/suspects",
        STRAY_ACK = "probe/stray-ack",
        EVERY_RELAY = "probe/every-relay",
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
    /// Every style rule. All other rules are guarantees.
    ///
    /// | Rule | Holds |
    /// | --- | --- |
    /// | `probe/schedule` | Every ping of a live member is a probe. There is one a period, even after a renewal, and it lasts its full length. 2*m* − 1 of them reach each of *m* members |
    /// | `probe/suspects` | The round robin includes suspects |
    /// | `probe/stray-ack` | A node acks only the pings that name it |
    /// | `probe/every-relay`, `probe/nack` | A helper pings any target, relays for the whole window, and nacks after half of it |
    /// | `refutation/answer` | A node answers a packet that was sent only to accuse it |
    /// | `refutation/dead-sender` | A member that is held Dead is heard like any other, and an ack tells it that it is Dead |
    /// | `merge/second-hand` | Suspect is applied to a member that is not held Alive, and Dead in a state is not taken for Suspect |
    /// | `gossip/quota`, `gossip/current` | A change is piggybacked at most [`sends`](Self::sends) times, and not once it is superseded |
    /// | `gossip/freshest-first` | Until then, a packet leaves it out only if it would not fit beside those that were sent no more often. Updates are taken to be of one size |
    /// | `gossip/leave` | A node that leaves says so |
    /// | `lifeguard/suspicion` | A suspicion lasts what Lifeguard's curve gives for its distinct confirmations. Each decoded suspicion needs its [`accuser`](crate::Update::accuser) |
    /// | `lifeguard/health` | [`Subject::health`] moves as that of [`Swim`](crate::Swim) does |
    /// | `lifeguard/accusing-ping` | A ping to a suspect carries the accusation |
    /// | `convergence/seeds` | It tries missing seeds even after it has joined, so `convergence/agreement` counts it as connected to them |
    /// | `hygiene/contacts` | In a quiet cluster, it begins a pull or a reconnection at most every third period, on average |
    pub const ALL: &[&str] = &[
        SEEDS,
        CONTACTS,
        ANSWER,
        DEAD_SENDER,
        SECOND_HAND,
        SCHEDULE,
        SUSPECTS,
        STRAY_ACK,
        EVERY_RELAY,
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

/// The style rules of one run. Those with a field change how a step is read, and not only what is
/// reported.
pub(super) struct StyleRules {
    names: Vec<&'static str>,
    pub(super) confirmations: u32,
    /// Every ping of a live member is a probe, and ends the one before it.
    pub(super) fixed_schedule: bool,
    pub(super) probes_suspects: bool,
    pub(super) hears_dead_senders: bool,
    pub(super) gossip: bool,
    pub(super) lifeguard: bool,
}

impl StyleRules {
    pub(super) fn of<S: Subject>(settings: &S::Settings) -> Self {
        let Style { rules: names, confirmations, .. } = S::style(settings, 2);
        for name in &names {
            let known = Style::ALL.iter().any(|rule| covers(name, rule));
            assert!(known, "{name:?} is no style rule; those are {}", text::list(Style::ALL));
        }
        let any = |rules: &[&str]| names.iter().any(|name| rules.iter().any(|it| covers(name, it)));
        let lifeguard = any(LIFEGUARD_RULES);
        Self {
            fixed_schedule: lifeguard || any(&[SCHEDULE]),
            probes_suspects: any(&[SUSPECTS]),
            hears_dead_senders: any(&[DEAD_SENDER]),
            gossip: any(GOSSIP_RULES),
            lifeguard,
            confirmations,
            names,
        }
    }

    /// Whether a rule is a guarantee, or a style rule that the subject asks for.
    pub(super) fn applies(&self, rule: &str) -> bool {
        !Style::ALL.contains(&rule) || self.names.iter().any(|name| covers(name, rule))
    }
}

/// The rule under which a property of the specification rejected a change.
pub(super) fn of_rejection(property: &'static str, change: Change) -> &'static str {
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
        Time::ZERO => {
            &[MONOTONIC_VIEW, JUSTIFIED_DEATH, ACCURACY, REFUTATION, MERGE, PROBE, GOSSIP]
        }
        _ => &[],
    }
}

pub(crate) fn properties<S: Subject>() -> Vec<Property> {
    let style = StyleRules::of::<S>(&S::Settings::default());
    let [monotonic_view, justified_incarnation, justified_death] = spec::PROPERTIES;
    let always = |name, rules, why| Property::always(name).rules(rules).unexercised(why);
    // News may be lost in any one run, so only a whole sweep can show that it never arrives.
    let sometimes = |name, rules, why| Property::sometimes(name).rules(rules).unexercised(why);
    vec![
        monotonic_view.rules(MONOTONIC_VIEW_RULES),
        justified_incarnation
            .rules(JUSTIFIED_INCARNATION_RULES)
            .unexercised("no node raised its incarnation, or the subject does not show it"),
        justified_death.rules(JUSTIFIED_DEATH_RULES),
        always(
            ACCURACY,
            &[],
            "views never agreed while every probe had a path that loses nothing and, with the \
             subject's slack, is in time",
        ),
        always(COMPLETENESS, COMPLETENESS_RULES, "no node found a crashed member Dead"),
        always(
            CONVERGENCE,
            CONVERGENCE_RULES,
            "no run had a calm phase in which the subject promises to repair its views",
        ),
        Property::always(HYGIENE).rules(HYGIENE_RULES),
        sometimes(REFUTATION, REFUTATION_RULES, "no suspect refuted its accusation"),
        sometimes(GOSSIP, GOSSIP_RULES, "no node heard from another that a third had failed"),
        always(MERGE, MERGE_RULES, "no node received a packet that the subject decodes"),
        always(PROBE, PROBE_RULES, "no node sent a ping that the subject decodes"),
        match style.lifeguard {
            true => always(LIFEGUARD, LIFEGUARD_RULES, "no suspicion ran to its end"),
            false => Property::excluded(
                LIFEGUARD,
                "it has only style rules, and the subject asks for none",
            ),
        },
    ]
}

pub(crate) fn counters<S: Subject>() -> Vec<&'static str> {
    let style = StyleRules::of::<S>(&S::Settings::default());
    let mut counters = vec![
        "crash-detected",
        "false-suspicion",
        "false-death",
        "revival",
        "renewal",
        "tombstone-expired",
        "healed-partition",
        "slow-convergence",
        "refuted",
        "probes",
        "failed-probe",
        "indirect-ack",
        "late-ack",
        "nack",
    ];
    counters.extend(style.gossip.then_some("full-packet"));
    counters.extend(style.lifeguard.then_some("confirmation"));
    counters
}
