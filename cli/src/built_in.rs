//! The protocols that the `stepwell` binary has.

use crate::App;

impl App {
    /// The `stepwell` binary, with each protocol whose feature is on.
    pub fn built_in() -> Self {
        // CCF's harness names no protocol.
        let app = Self { default_logs: Some("recovery"), ..Self::new("stepwell") };
        #[cfg(feature = "swim")]
        let app = app.simulator(stepwell_swim::swim());
        #[cfg(feature = "foca")]
        let app = app.simulator(stepwell_swim::foca::simulation());
        #[cfg(feature = "recovery")]
        let app = app.simulator(stepwell_recovery::recovery());
        app
    }
}
