//! Refuses plans that are impossible, or that would quietly do less than they say.

use crate::aim::Trigger;
use crate::definition::Definition;
use crate::document::KeyError;
use crate::sim::outcome::{MAX_FAULTS, MAX_NODES, MAX_TIME};
use crate::sim::{Catalog, Fault, FaultKind, Plan};
use crate::text::{count, list};
use crate::{Ratio, Time};

pub(crate) fn check_size(nodes: usize) -> Result<(), KeyError> {
    match nodes {
        0 => KeyError::at("nodes", "a run needs at least one node"),
        1..=MAX_NODES => Ok(()),
        _ => KeyError::at("nodes", format!("{nodes} nodes is over the limit of {MAX_NODES}")),
    }
}

pub(crate) fn check_admitted(protocol: &Definition, kind: FaultKind) -> Result<(), String> {
    if protocol.faults.contains(&kind) {
        return Ok(());
    }
    let (admitted, Catalog { protocol, subject, .. }) = (list(&protocol.faults), &protocol.catalog);
    Err(format!("{protocol} ({subject}) does not admit {kind}; it admits {admitted}"))
}

pub(crate) fn check(protocol: &Definition, plan: &Plan) -> Result<(), KeyError> {
    check_size(plan.nodes)?;
    if plan.duration >= MAX_TIME {
        return KeyError::at("duration", format!("a run must be shorter than {MAX_TIME}"));
    }
    if plan.duration == Time::ZERO && !plan.calm {
        return KeyError::at("duration", "with no time and no calm phase, nothing would run");
    }
    if plan.latency.min > plan.latency.max {
        return KeyError::at("latency.min", "the shortest latency is above the longest");
    }
    if plan.latency.max == Time::ZERO || plan.latency.max >= MAX_TIME {
        let message = format!("the longest latency must be above zero and below {MAX_TIME}");
        return KeyError::at("latency.max", message);
    }
    if let Err(bad) = (protocol.validate)(&plan.settings, plan.nodes) {
        let path =
            if bad.key == "nodes" { "nodes".to_owned() } else { format!("settings.{}", bad.key) };
        return KeyError::at(path, bad.message);
    }
    if plan.faults.len() > MAX_FAULTS {
        let message = format!("{} faults is over the limit of {MAX_FAULTS}", plan.faults.len());
        return KeyError::at(format!("faults.{MAX_FAULTS}.kind"), message);
    }
    for (index, fault) in plan.faults.iter().enumerate() {
        let admitted = check_admitted(protocol, fault.kind()).map_err(|error| ("kind", error));
        if let Err((key, message)) = admitted.and_then(|()| check_fault(fault, plan)) {
            return KeyError::at(format!("faults.{index}.{key}"), message);
        }
    }
    super::requests::check(protocol, plan)
}

/// Refuses a script whose faults the calm phase would cut short.
pub(crate) fn check_uncut(plan: &Plan) -> Result<(), KeyError> {
    let duration = plan.duration;
    for (index, fault) in plan.faults.iter().enumerate().filter(|_| plan.calm) {
        let end = fault.at + fault.lasts.unwrap_or_default();
        if end > duration {
            let message = format!("this lasts until {end}, but `duration` ends it at {duration}");
            return KeyError::at(format!("faults.{index}.for"), message);
        }
        let lasting = fault.kind().is_network() || fault.kind() == FaultKind::Pause;
        if lasting && fault.packet().is_none() && fault.at == duration {
            let message = format!("this lasts no time, since `duration` ends it at {duration}");
            return KeyError::at(format!("faults.{index}.at"), message);
        }
    }
    Ok(())
}

fn check_fault(fault: &Fault, plan: &Plan) -> Result<(), (&'static str, String)> {
    use FaultKind::*;
    let (kind, single) = (fault.kind(), fault.packet().is_some());
    let ensure =
        |holds: bool, key, message: &str| if holds { Ok(()) } else { Err((key, message.into())) };
    if let Some(node) = fault.mentions().find(|&node| node >= plan.nodes) {
        let nodes = count(plan.nodes, "node");
        let message = format!("there is no node {node}: the run has {nodes}, numbered from 0");
        return Err((if single { "packet" } else { "nodes" }, message));
    }
    if fault.at > plan.duration || fault.at == plan.duration && !plan.calm {
        return Err(("at", format!("the fault phase ends before this, at {}", plan.duration)));
    }
    let mut distinct = fault.nodes.clone();
    distinct.sort_unstable();
    distinct.dedup();
    ensure(distinct.len() == fault.nodes.len(), "nodes", "a node is named twice")?;
    let named = fault.aim.as_ref().map_or(distinct.len(), |aim| aim.others.saturating_add(1));
    if let Some(aim) = &fault.aim {
        ensure(named <= plan.nodes, "others", "the run has too few nodes for that")?;
        ensure(kind != Cut || named >= 2, "kind", "an aimed cut needs `others`")?;
        let times = format!("a fault is injected from 1 to {MAX_FAULTS} times");
        ensure((1..=MAX_FAULTS).contains(&(aim.times as usize)), "times", &times)?;
        ensure(aim.chance <= Ratio::ONE, "chance", "a chance is at most 100%")?;
        let in_step = aim.after == Time::ZERO && !matches!(aim.when, Trigger::Phase(_));
        ensure(aim.sent.is_none() || in_step, "sent", "this crash does not fall inside a step")?;
        ensure(fault.earliest() < plan.duration, "after", "this is after the fault phase")?;
    }
    ensure(!kind.divides() || named < plan.nodes, "nodes", "no node is left on the other side")?;
    ensure(kind != Cut || named >= 2, "nodes", "a cut needs two nodes or more")?;
    ensure(fault.packet().is_none_or(|id| id.nth > 0), "packet", "`nth` counts from 1")?;
    ensure(
        fault.effect.delay().is_none_or(|by| by < MAX_TIME),
        "by",
        "this is longer than any run",
    )?;
    let instant = fault.lasts == Some(Time::ZERO) && !matches!(kind, Restart | Replace);
    ensure(!instant, "for", "a fault that lasts no time does nothing")?;
    match fault.effect.rate() {
        Some(speed) if kind == Drift => {
            let sane = (Ratio::percent(50)..=Ratio::percent(200)).contains(&speed);
            ensure(sane, "rate", "a clock's speed is from 50% to 200%, and 100% is true time")
        }
        rate => ensure(rate <= Some(Ratio::ONE), "rate", "a rate is at most 100%"),
    }
}
