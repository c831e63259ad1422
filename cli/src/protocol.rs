//! A protocol with its types erased, so that one command line can hold several.

use stepwell_core::sim::{Catalog, Document, Reproduce, Simulated, Simulation, Sweep};
use stepwell_core::validate::{Validated, Validation};
use stepwell_core::{Error, Networked};

pub(crate) trait Protocol {
    fn catalog(&self) -> &Catalog;
    fn sweep(&self, sweep: &Sweep<'_>) -> Result<Simulated, Error>;
    fn reproduce(&self, repro: &Document, options: &Reproduce) -> Result<Simulated, Error>;
    fn validate_logs(&self, validation: &Validation) -> Result<Validated, Error>;
}

impl<M: Networked> Protocol for Simulation<M> {
    fn catalog(&self) -> &Catalog {
        self.catalog()
    }

    fn sweep(&self, sweep: &Sweep<'_>) -> Result<Simulated, Error> {
        self.sweep(sweep)
    }

    fn reproduce(&self, repro: &Document, options: &Reproduce) -> Result<Simulated, Error> {
        self.reproduce(repro, options)
    }

    fn validate_logs(&self, validation: &Validation) -> Result<Validated, Error> {
        self.validate_logs(validation)
    }
}
