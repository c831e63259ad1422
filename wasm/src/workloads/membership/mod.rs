//! `membership`: a SWIM, judged by the `SWIM_TRACE` records on its standard error.

mod member;
mod settings;

use stepwell_core::sim::{FaultKind, Nodes, Simulation};
use stepwell_core::{Rng, Time};
use stepwell_swim::spec::{Change, Declared};
use stepwell_swim::trace::LiveView;

pub use self::member::SwimGuest;
pub use self::settings::MemberSettings;
use crate::guest::INIT_ID;
use crate::process::Process;
use crate::{Limits, Program, message};

impl Program {
    /// SWIM's guarantees on views, for a program that logs the changes of its own.
    pub fn membership(&self) -> Simulation<Nodes<SwimGuest>> {
        // A program with no start record fails each seed, which says why.
        let declared = self.declared().unwrap_or_default();
        let simulation = stepwell_swim::membership::<SwimGuest>("wasm")
            .sizes(2..=7)
            // A SWIM needs no disk to come back. But Maelstrom has no message that asks for a leave.
            .only_on_request([FaultKind::Duplicate, FaultKind::Leave])
            .validate_settings(MemberSettings::validate);
        self.install(simulation, move |settings, program| {
            settings.loaded = Some((program, declared))
        })
    }

    /// Starts one node, since checkers need its bounds before any run.
    fn declared(&self) -> Option<Declared> {
        // The scenario is not known yet, and may allow more than the defaults do.
        let default = Limits::default();
        let limits =
            Limits { instructions: default.instructions * 10, memory_mib: 1024, ..default };
        let mut process = Process::new(self, limits, Rng::new(0, 0));
        process.write(&message::request(0, 0, INIT_ID, member::init(0, 2, (0, 0))));
        let (_, output) = process.run(Time::ZERO);
        let (mut view, mut start) = (LiveView::default(), None);
        for line in String::from_utf8_lossy(&output.stderr).lines() {
            _ = view.read(line, |change, _| {
                if let Some(Change::Start { declared, .. }) = change {
                    start = Some(declared);
                }
            });
        }
        start
    }
}
