//! Writes the logs of a simulated run.

use std::fs;
use std::path::Path;

use crate::Error;
use crate::sim::{Execution, Logger, Logs, Outcome, Plan, Protocol};

type Writer<M> = (Box<dyn Logger<M>>, Logs);

pub(crate) fn logger<P: Protocol>(
    protocol: &P,
    plan: &Plan<P::Settings>,
) -> Result<Writer<P::Model>, Error> {
    let logger = protocol.logger(plan.setup()).ok_or_else(|| {
        let declared = protocol.declare();
        Error::Input(format!("{} ({}) writes no logs", declared.protocol, declared.subject))
    })?;
    Ok((logger, Logs::new()))
}

impl Execution<'_> {
    /// Runs a plan, and also gives the logs that `--emit-logs` would write.
    pub fn logged<P: Protocol>(
        &self,
        protocol: &P,
        plan: &Plan<P::Settings>,
    ) -> Result<(Outcome, Logs), Error> {
        let mut logger = logger(protocol, plan)?;
        let outcome = self.observe(protocol, plan, &mut [&mut logger]);
        Ok((outcome, logger.1))
    }
}

/// Writes `logs` into `folder`, unless it holds logs that would then pass for this run's.
pub(crate) fn write(folder: &Path, logs: &Logs) -> Result<(), Error> {
    fs::create_dir_all(folder).map_err(Error::io(folder))?;
    for entry in fs::read_dir(folder).map_err(Error::io(folder))? {
        let path = entry.map_err(Error::io(folder))?.path();
        let alike = |name: &String| Path::new(name).extension() == path.extension();
        let own = path.file_name().and_then(|name| logs.get(name.to_str()?)).is_some();
        if !own && (logs.is_empty() || logs.keys().any(alike)) && path.is_file() {
            let path = path.display();
            return Err(Error::Input(format!(
                "{path} is not of this run: emit logs to an empty folder"
            )));
        }
    }
    logs.iter().try_for_each(|(name, text)| {
        let path = folder.join(name);
        fs::write(&path, text).map_err(Error::io(path))
    })
}
