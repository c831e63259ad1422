//! The protocols that the `stepwell` binary has.

use crate::App;

impl App {
    /// The `stepwell` binary, with each protocol whose feature is on.
    pub fn built_in() -> Self {
        // The first simulator and the first validator are the defaults.
        let app = Self::new("stepwell");
        #[cfg(feature = "recovery")]
        let app = app.validator(stepwell_recovery::RecoveryTrace::default);
        #[cfg(feature = "swim")]
        let app = app.simulator(<stepwell_swim::Membership>::new());
        #[cfg(feature = "foca")]
        let app = app.simulator(stepwell_swim::Membership::<stepwell_swim::foca::Foca>::new());
        #[cfg(feature = "swim")]
        let app = app.validator(stepwell_swim::trace::SwimTrace::default);
        #[cfg(feature = "recovery")]
        let app = app.simulator(stepwell_recovery::Recovery);
        app
    }
}
