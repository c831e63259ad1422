//! What one guest may use.

use serde::{Deserialize, Serialize};
use stepwell_core::sim::BadSetting;

/// The most guests in a run. Each takes megabytes.
const MAX_NODES: usize = 256;

/// `[settings.limits]` in a scenario. A node that passes one fails its seed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The WebAssembly instructions of one step.
    pub instructions: u64,
    /// Its memory, in MiB.
    pub memory_mib: u32,
    /// All that it writes from its start, in MiB.
    pub output_mib: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { instructions: 500_000_000, memory_mib: 256, output_mib: 256 }
    }
}

impl Limits {
    pub(crate) fn validate(&self, nodes: usize) -> Result<(), BadSetting> {
        let too_many = format!("{nodes} nodes is over the limit of {MAX_NODES} for a module");
        require(nodes <= MAX_NODES, "nodes", &too_many)?;
        require(self.instructions > 0, "limits.instructions", ABOVE_ZERO)?;
        require(self.memory_mib > 0, "limits.memory_mib", ABOVE_ZERO)?;
        require(self.output_mib > 0, "limits.output_mib", ABOVE_ZERO)
    }
}

pub(crate) const ABOVE_ZERO: &str = "this must be above zero";

pub(crate) fn require(holds: bool, key: &'static str, message: &str) -> Result<(), BadSetting> {
    if holds { Ok(()) } else { Err(BadSetting { key, message: message.to_owned() }) }
}
