//! What a seed draws about a recovery, and a scenario can fix.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stepwell_core::sim::BadSetting;
use stepwell_core::text::count;
use stepwell_core::{NodeId, Rng, Time};

use crate::TxId;

/// Each retry sends to every location, so time and memory grow with the square of their number.
const MAX_SIMULATED: usize = 1_024;
const SHORTEST_TIMER: Time = Time::millis(1);
/// A run takes several timeouts, and must fit in the simulator's day.
const LONGEST_TIMER: Time = Time::secs(10 * 60);

/// The settings of a recovery. The defaults are CCF's.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The time between retries.
    pub retry: Time,
    /// Whether the first retry waits that long too. CCF sends it at once.
    pub delay_first_retry: bool,
    /// The time between timeouts. Zero turns them off.
    pub timeout: Time,
    /// Each location's recovered transaction id. If there are none, the seed draws them.
    pub txids: Vec<TxId>,
    /// How emitted logs are written.
    pub log_format: LogFormat,
    /// The expected locations, in order, from `txids` or from logs. A position is a [`NodeId`].
    #[serde(skip)]
    pub locations: Arc<[Location]>,
    /// Whether a timeout can still fire in Joining and Open, as one that was under way can in CCF.
    #[serde(skip)]
    pub late_timeouts: bool,
    /// The bug to plant.
    #[cfg(feature = "bugs")]
    #[serde(skip)]
    pub bug: Option<crate::Bug>,
}

/// A place where a node may restart after a disaster.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// Its name.
    pub name: String,
    /// The last transaction of its ledger. Logs tell it only of a node that gossiped.
    pub txid: Option<TxId>,
}

/// The two formats of CCF's logger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    /// A prefix, and then the message.
    #[default]
    Text,
    /// An object a line, with the message in `msg`.
    Json,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            retry: Time::millis(100),
            delay_first_retry: false,
            timeout: Time::secs(2),
            txids: vec![],
            log_format: LogFormat::default(),
            locations: Arc::default(),
            late_timeouts: false,
            #[cfg(feature = "bugs")]
            bug: None,
        }
    }
}

impl Settings {
    /// The size of a majority.
    pub fn quorum(&self) -> usize {
        self.locations.len() / 2 + 1
    }

    /// The name of a location.
    pub fn name(&self, location: NodeId) -> &str {
        &self.locations[location].name
    }

    /// Only the timeout's ratio to the retry matters, so the retry stays. Half of all runs have
    /// CCF's timeout, and in the rest brief faults are enough to make one fire.
    pub(crate) fn draw(rng: &mut Rng) -> Self {
        let mut settings = Self::default();
        if rng.one_in(2) {
            settings.timeout = Time::millis(rng.pick(&[0, 70, 105, 150, 200, 300, 500, 1_000]));
        }
        settings
    }

    pub(crate) fn validate(&self, nodes: usize) -> Result<(), BadSetting> {
        let bad = |key, message| Err(BadSetting { key, message });
        if nodes > MAX_SIMULATED {
            return bad(
                "nodes",
                format!("{nodes} nodes is over recovery's limit of {MAX_SIMULATED}"),
            );
        }
        let range = SHORTEST_TIMER..=LONGEST_TIMER;
        let bounds = || format!("from {SHORTEST_TIMER} to {LONGEST_TIMER}");
        if !range.contains(&self.retry) {
            return bad("retry", format!("the retry must be {}", bounds()));
        }
        if !range.contains(&self.timeout) && self.timeout != Time::ZERO {
            return bad("timeout", format!("the timeout must be {}, or \"0s\" for none", bounds()));
        }
        if !self.txids.is_empty() && self.txids.len() != nodes {
            let (given, nodes) = (count(self.txids.len(), "txid"), count(nodes, "node"));
            return bad(
                "txids",
                format!("{given} for {nodes}: set `nodes`, and give one for each"),
            );
        }
        Ok(())
    }

    /// Makes a search cover all that the validator accepts. Unless they are given, txids rise with
    /// position, and the first is that of a deposed primary, as in [`ledgers`].
    pub(crate) fn for_search(&mut self, nodes: usize) {
        // Any timer can fire at once, so a second one for the first retry would only add states.
        (self.late_timeouts, self.delay_first_retry) = (true, true);
        if self.txids.is_empty() {
            let later = (1..nodes as u64).map(|seqno| TxId { view: 10, seqno });
            self.txids = [TxId { view: 9, seqno: 99 }].into_iter().chain(later).collect();
        }
    }

    /// Each location is named by its number, so that logs and stories agree.
    pub(crate) fn locate(&self, nodes: usize, rng: &mut Rng) -> Self {
        let txids = if self.txids.is_empty() { ledgers(nodes, rng) } else { self.txids.clone() };
        let location = |(id, txid)| Location { name: format!("{id}"), txid: Some(txid) };
        let locations = txids.into_iter().enumerate().map(location).collect();
        Self { locations, txids: vec![], ..*self }
    }
}

/// Ledgers that ended close together, with the cases that an ordering can get wrong: ties, numbers
/// of different lengths, and an older view with a higher seqno, as a deposed primary leaves.
fn ledgers(nodes: usize, rng: &mut Rng) -> Vec<TxId> {
    let view = rng.pick(&[2, 2, 9, 99]);
    let seqno = rng.pick(&[8, 21, 98, 998, (1 << 32) - 2]);
    let (views, seqnos) = (rng.pick(&[1, 1, 2, 3]), rng.pick(&[1, 3, 5, 20]));
    let ledger = |_| TxId { view: view + rng.below(views), seqno: seqno + rng.below(seqnos) };
    (0..nodes).map(ledger).collect()
}
