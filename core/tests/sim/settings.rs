//! A repro file holds the settings of its run, or else is not written.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stepwell_core::sim::{Document, Reproduce, Simulation, Summary, Sweep, simulate};
use stepwell_core::{Cluster, Context, Node, NodeId, Rng};

use crate::toy::seeds;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
struct Odd {
    salt: u64,
    limit: Option<u8>,
    a_list: Vec<u8>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    by_link: BTreeMap<(u8, u8), u8>,
}

impl Default for Odd {
    fn default() -> Self {
        Self { salt: 0, limit: Some(1), a_list: vec![], by_link: BTreeMap::new() }
    }
}

struct Idle;

impl Node for Idle {
    type Settings = Odd;
    type Message = ();
    type Timer = ();
    type Event = ();

    fn start(_: &Odd, _: &mut Context<'_, Self>) -> Self {
        Self
    }

    fn receive(&mut self, _: NodeId, (): &(), _: &mut Context<'_, Self>) {}

    fn timer(&mut self, (): &(), _: &mut Context<'_, Self>) {}
}

fn failing(draw: fn(usize, &mut Rng) -> Odd) -> Simulation<Cluster<Idle>> {
    simulate::<Idle>("idle").draw(draw).invariant("no", |it| Err(format!("{:?}", it.settings())))
}

fn sweep(protocol: &Simulation<Cluster<Idle>>, out: &tempfile::TempDir) -> Summary {
    protocol.sweep(&Sweep { out: Some(out.path().into()), shrink: false, ..seeds(1) }).unwrap()
}

#[test]
fn keys_keep_their_order_and_numbers_their_size() {
    let protocol = failing(|_, _| Odd { salt: u64::MAX, ..Odd::default() });
    let out = tempfile::tempdir().unwrap();
    let found = sweep(&protocol, &out).failures.remove(0);
    let text = std::fs::read_to_string(found.repro.unwrap()).unwrap();
    let table = "\n\n[settings]\nsalt = 18446744073709551615\nlimit = 1\na_list = []\n\n[";
    assert!(text.contains(table), "{text}");
    let repro = Document::new("repro", text);
    assert_eq!(repro.repro_target().unwrap().protocol, "idle");
    let again = protocol.reproduce(&repro, &Reproduce::default());
    assert_eq!(again.unwrap().failures[0].message, found.message);
}

#[test]
fn a_none_that_would_read_back_as_its_default_is_refused() {
    let protocol = failing(|_, _| Odd { limit: None, ..Odd::default() });
    let summary = sweep(&protocol, &tempfile::tempdir().unwrap());
    assert_eq!(summary.failures[0].repro, None);
    assert!(summary.errors[0].to_string().contains("cannot hold a `None`"));
}

#[test]
fn a_map_that_neither_json_nor_toml_can_hold_is_refused() {
    let protocol = failing(|_, _| Odd { by_link: [((0, 1), 2)].into(), ..Odd::default() });
    let summary = sweep(&protocol, &tempfile::tempdir().unwrap());
    assert_eq!(summary.failures[0].repro, None);
    assert!(summary.errors[0].to_string().contains("the settings do not fit"));
}
