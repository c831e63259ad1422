//! A protocol with its types erased, so that one command line can hold several.

use stepwell_core::explore::{Explored, Search};
use stepwell_core::sim::{Catalog, Document, Reproduce, Simulated, Simulation, Sweep};
use stepwell_core::validate::{Validated, Validation};
use stepwell_core::{Error, Networked};

pub(crate) trait Protocol {
    fn catalog(&self) -> &Catalog;
    fn sweep(&self, sweep: &Sweep<'_>) -> Result<Simulated, Error>;
    fn reproduce(&self, repro: &Document, options: &Reproduce) -> Result<Simulated, Error>;
    fn validate_logs(&self, validation: &Validation) -> Result<Validated, Error>;
    fn is_explorable(&self) -> bool;
    fn search(&self, search: &Search<'_>) -> Result<Explored, Error>;
    fn replay_path(&self, repro: &Document, options: &Reproduce) -> Result<Explored, Error>;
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

    fn is_explorable(&self) -> bool {
        self.is_explorable()
    }

    fn search(&self, search: &Search<'_>) -> Result<Explored, Error> {
        self.search(search)
    }

    fn replay_path(&self, repro: &Document, options: &Reproduce) -> Result<Explored, Error> {
        self.replay_path(repro, options)
    }
}
