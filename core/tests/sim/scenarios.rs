//! A scenario fixes what it says, and a mistake in it is shown at its line.

use stepwell_core::Time;
use stepwell_core::sim::*;

use crate::toy::{Bank, scenario};

fn plans(text: &str) -> Vec<Plan<crate::toy::Terms>> {
    let scenario = Scenario::new(&Bank, scenario(text), None).unwrap();
    (0..200).map(|seed| scenario.plan(seed)).collect()
}

#[test]
fn what_is_left_out_is_drawn_around_what_is_fixed() {
    let plans = plans(
        "[settings]\n[[faults]]\nkind = 'partition'\nat = '2m'\nfor = '1m'\nnodes = [0, 1, 2]",
    );
    for plan in &plans {
        assert!(plan.nodes >= 4 && plan.duration > Time::secs(180));
        assert_eq!((plan.faults.len(), &plan.settings), (1, &Default::default()));
    }
    assert!(plans.iter().any(|plan| plan.nodes != plans[0].nodes));
}

#[test]
fn the_last_node_follows_the_size_of_the_cluster() {
    for plan in plans("faults = [{ kind = 'crash', nodes = [2, 'last'] }]") {
        assert!(plan.nodes > 3);
        assert_eq!(plan.faults[0].nodes, [2, plan.nodes - 1]);
    }
}

#[test]
fn random_faults_are_of_the_kinds_named() {
    let plans = plans("random_faults = ['loss', 'crash']");
    let kinds = plans.iter().flat_map(|plan| &plan.faults).map(|fault| fault.kind);
    assert_eq!(
        std::collections::BTreeSet::from_iter(kinds),
        [FaultKind::Loss, FaultKind::Crash].into()
    );
}

#[test]
fn every_drawn_plan_is_one_that_a_file_could_hold() {
    #[derive(serde::Serialize)]
    struct Script<'a> {
        nodes: usize,
        duration: Time,
        calm: bool,
        faults: &'a [Fault],
    }
    for head in ["calm = true", "nodes = 1", "nodes = 2\ncalm = false", "duration = '1ms'"] {
        for Plan { nodes, duration, calm, faults, .. } in plans(head) {
            let text = toml::to_string(&Script { nodes, duration, calm, faults: &faults }).unwrap();
            let again =
                Scenario::new(&Bank, scenario(&text), None).unwrap_or_else(|e| panic!("{e}"));
            assert_eq!(again.plan(0).faults, faults);
        }
    }
}

#[test]
fn a_mistake_is_shown_at_its_line() {
    let fault = |keys: &str| {
        format!("nodes = 3\nduration = '9s'\n[[faults]]\n{}", keys.replace("; ", "\n"))
    };
    for (text, line, expected) in [
        ("calm = true\nnode = 3".into(), 2, "unknown field `node`"),
        ("\nnodes = 0".into(), 2, "at least one node"),
        ("\nnodes = 99999".into(), 2, "over the limit"),
        ("duration = 10".into(), 1, "a duration with its unit"),
        ("duration = '2 days'".into(), 1, "must be shorter"),
        ("\nlatency = { min = '2s', max = '1s' }".into(), 2, "above the longest"),
        ("[settings]\npayments = 1\nretry = '0s'".into(), 3, "retry must be above zero"),
        ("[settings]\nretries = 1".into(), 2, "unknown field `retries`"),
        ("random_faults = [\n'loss',\n'leave']".into(), 3, "does not admit leave"),
        (fault("kind = 'fire'"), 4, "unknown fault \"fire\""),
        (fault("kind = 'loss'"), 4, "loss needs `rate`"),
        (fault("kind = 'loss'; rate = 0.05"), 5, "a percentage in quotes"),
        (fault("kind = 'loss'; rate = '150%'"), 5, "at most 100%"),
        (fault("kind = 'crash'; nodes = ['a']"), 5, "a node is a number from 0"),
        (fault("kind = 'crash'; nodes = [3]"), 5, "there is no node 3"),
        (fault("kind = 'crash'; nodes = [1]; for = '1s'"), 6, "`for` does not apply to crash"),
        (fault("kind = 'crash'; nodes = [1]; at = '10s'"), 6, "ends before this"),
        (fault("kind = 'burst'; at = '9s'"), 5, "this lasts no time"),
        (fault("kind = 'restart'; nodes = [1]; at = '5s'; for = '5s'"), 7, "lasts until 10s"),
        (fault("kind = 'partition'; nodes = [0, 1, 2]"), 5, "no node is left"),
        (fault("kind = 'cut'; nodes = [1, 1]"), 5, "named twice"),
        (fault("kind = 'drift'; nodes = [1]; rate = '5%'"), 6, "100% is true time"),
    ] {
        let error = Scenario::new(&Bank, scenario(&text), None).err().expect(&text).to_string();
        assert!(
            error.contains(expected) && error.contains(&format!("test.toml:{line}:")),
            "{error}"
        );
    }
}

#[test]
fn an_unknown_name_lists_the_known_ones() {
    let error = Document::scenario(&Bank.declare(), "losy").unwrap_err().to_string();
    assert!(error.contains("the choices are swarm and lossy"), "{error}");
}
