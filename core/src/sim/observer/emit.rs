//! Writes the logs of a simulated run.

use std::fs;
use std::path::Path;

use crate::Error;
use crate::Networked;
use crate::sim::{Catalog, Plan, Simulation};
use crate::trace::{Logger, Logs};

type Writer<M> = (Box<dyn Logger<M>>, Logs);

pub(crate) fn logger<M: Networked>(
    protocol: &Simulation<M>,
    plan: &Plan<M::Settings>,
) -> Result<Writer<M>, Error> {
    let Catalog { protocol: name, subject, .. } = protocol.catalog;
    let unable = || Error::Input(format!("{name} ({subject}) writes no logs"));
    Ok((protocol.logger.as_ref().ok_or_else(unable)?(plan.setup()), Logs::new()))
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
