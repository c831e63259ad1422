//! A mistake in a scenario is shown at its line.

use stepwell_core::sim::*;

use crate::toy::{bank, scenario, seeds};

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
        (fault("kind = 'fire'"), 4, "\"fire\", expected one of loss, burst"),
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
        let error = bank()
            .sweep(&Sweep { scenario: scenario(&text), ..seeds(1) })
            .expect_err(&text)
            .to_string();
        assert!(
            error.contains(expected) && error.contains(&format!("test.toml:{line}:")),
            "{error}"
        );
    }
}

#[test]
fn an_unknown_name_lists_the_known_ones() {
    let error = Document::scenario(bank().catalog(), "losy").unwrap_err().to_string();
    assert!(error.contains("the choices are swarm and lossy"), "{error}");
}
