//! Takes requests out of a seed's run whose history is too hard to decide.
//!
//! A node may keep any number of requests through an outage, which no draw can foresee.

use crate::sim::outcome::Limit;
use crate::sim::run_config::quietly;
use crate::sim::{Ending, Outcome, Plan, RunConfig, Scenario, Summary};

/// The counter of the seeds that ran with fewer requests than they drew.
pub(super) const FEWER_REQUESTS: &str = "fewer-requests";

/// The plan to run in place of one that had this outcome, if that is needed.
pub(super) fn with_fewer_requests(
    (scenario, config): (&Scenario, RunConfig<'_>),
    plan: &Plan,
    outcome: &Outcome,
) -> Option<Plan> {
    let is_too_busy = |plan: &Plan, outcome: &Outcome| {
        matches!(outcome.ending, Ending::Limit(Limit::Undecided(_)))
            && outcome.violations.is_empty()
            && !plan.requests.is_empty()
    };
    if scenario.drawn_workload().is_none() || !is_too_busy(plan, outcome) {
        return None;
    }
    let (config, mut plan) = (RunConfig { is_attempt: true, ..config }, plan.clone());
    loop {
        plan.requests = plan.requests.into_iter().skip(1).step_by(2).collect();
        if !is_too_busy(&plan, &quietly(true, || config.run(&plan))) {
            return Some(plan);
        }
    }
}

/// The plan that a seed ran in the end. Only if some seed had fewer requests does that take a run.
pub(super) fn plan_that_ran(
    (scenario, config): (&Scenario, RunConfig<'_>),
    summary: &Summary,
    seed: u64,
) -> Plan {
    let (plan, config) = (scenario.plan(seed), RunConfig { interrupt: None, ..config });
    if !summary.counters.contains_key(FEWER_REQUESTS) {
        return plan;
    }
    let outcome = quietly(true, || config.run(&plan));
    with_fewer_requests((scenario, config), &plan, &outcome).unwrap_or(plan)
}

#[cfg(test)]
mod tests {
    use crate::history::KeyValue;
    use crate::report::Verdict;
    use crate::sim::{Checker, Document, Findings, Property, Seeds, Step, Summary, Sweep, World};
    use crate::{Call, Cluster, Context, Input, Node, NodeId};

    struct Silent;

    impl Node for Silent {
        type Settings = ();
        type Message = ();
        type Timer = ();
        type Event = ();

        fn start((): &(), _: &mut Context<Self>) -> Self {
            Self
        }

        fn request(&mut self, _: &Call, _: &mut Context<Self>) {}

        fn receive(&mut self, _: NodeId, (): &(), _: &mut Context<Self>) {}

        fn timer(&mut self, (): &(), _: &mut Context<Self>) {}
    }

    /// Cannot decide more than 10 requests of the fault phase, and fails fewer if it is told to.
    struct Load {
        requests: usize,
        fails: bool,
    }

    impl Checker<Cluster<Silent>> for Load {
        fn step(&mut self, step: &Step<'_, Cluster<Silent>>, _: &mut Findings) {
            let is_request = matches!(step.action.input, Input::Request(_));
            self.requests += usize::from(is_request && step.world.calm_since().is_none());
        }

        fn finish(&mut self, _: &Cluster<Silent>, _: &World, findings: &mut Findings) {
            match self.requests {
                11.. => findings.undecided = Some("load"),
                requests if self.fails => findings.fail("load", &[], || format!("{requests}")),
                _ => {}
            }
        }
    }

    fn sweep(requests: &str, fails: bool) -> Summary {
        let protocol = crate::sim::simulate::<Silent>("silent")
            .clients(KeyValue, KeyValue::workload)
            .checker([Property::always("load")], move |_| Load { requests: 0, fails });
        let scenario = Document::new("busy", format!("duration = '60s'\nfaults = []\n{requests}"));
        protocol.sweep(&Sweep { scenario, ..Sweep::new(Seeds::new(0, 3).unwrap()) }).unwrap()
    }

    #[test]
    fn drawn_requests_are_halved_until_the_run_is_decided() {
        let summary = sweep("", false);
        assert_eq!(summary.verdict, Verdict::Pass, "{summary}");
        assert!(summary.to_string().contains("3 seeds ran with fewer requests"), "{summary}");
    }

    #[test]
    fn a_failure_with_fewer_requests_is_confirmed_and_shrunk() {
        let summary = sweep("", true);
        let [failure] = &summary.failures[..] else { panic!("{summary}") };
        assert!(failure.rule == "load" && failure.story[0].starts_with("Shrunk"), "{summary}");
    }

    #[test]
    fn listed_requests_are_all_kept() {
        let request = r#"{ at = "1s", node = 0, request = '{"read": {"key": "k"}}' }"#;
        let summary = sweep(&format!("requests = [{}]", [request; 11].join(", ")), false);
        assert_eq!(summary.verdict, Verdict::Unfinished, "{summary}");
    }
}
