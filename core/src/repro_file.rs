//! What the repro files of sweeps and of searches share: their target, their settings and their names.

use std::fmt::Display;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::definition::Definition;
use crate::document::Document;
use crate::settings::Settings;
use crate::{Error, files};

pub(crate) const FORMAT: u32 = 2;

/// What a repro file is for.
#[derive(Clone, Debug, Deserialize)]
pub struct ReproTarget {
    /// The protocol.
    pub protocol: String,
    /// Its implementation.
    pub subject: String,
    /// The path of the [program](crate::sim::Simulation::program) that the nodes ran, if any.
    pub program: Option<String>,
    /// Whether a search wrote it, and not a sweep.
    #[serde(skip)]
    pub is_path: bool,
}

impl Document {
    /// What this repro is for.
    pub fn repro_target(&self) -> Result<ReproTarget, Error> {
        let keys = self.keys(FORMAT)?;
        if !keys.contains_key("failure") {
            return Err(
                self.file_error("it has no [failure], so it is cut short, or is no repro file")
            );
        }
        Ok(ReproTarget { is_path: keys.contains_key("path"), ..self.parse(FORMAT)? })
    }
}

/// Refuses a file that is for another `protocol` or subject. Gives the bug to plant.
pub(crate) fn bug<'a>(
    document: &Document,
    protocol: &Definition,
    (own, subject, bug): (&str, &str, Option<&'a str>),
    without_bug: bool,
) -> Result<Option<&'a str>, Error> {
    if (own, subject) != (protocol.catalog.protocol, protocol.catalog.subject) {
        return Err(document.file_error(format!("it is a repro of {own} ({subject})")));
    }
    if without_bug && bug.is_none() {
        return Err(document.file_error("it has no planted bug to leave out"));
    }
    Ok(bug.filter(|_| !without_bug))
}

/// The rules that a file leaves out. One that has since been removed needs no leaving out.
pub(crate) fn excluded(protocol: &Definition, names: &[String]) -> Vec<&'static str> {
    names.iter().flat_map(|name| protocol.properties.find_excludable(name)).collect()
}

/// The settings of a file, with the protocol's former ones in place of any that it lacks.
pub(crate) fn settings(document: &Document, protocol: &Definition) -> Result<Settings, Error> {
    let own = protocol.default_settings.read_or_default(document)?;
    match protocol.former_settings {
        "" => Ok(own),
        former => own.read_or_default(&with_former(document, former)?),
    }
}

fn with_former(document: &Document, former: &str) -> Result<Document, Error> {
    let name = "the protocol's former settings";
    let mut settings: toml::Table = Document::new(name, former).parse_as()?;
    settings.extend(document.settings::<toml::Table>()?.unwrap_or_default());
    Ok(Document::new(
        name,
        toml::Table::from_iter([("settings".into(), settings.into())]).to_string(),
    ))
}

/// The text of a repro: its `body` with its `settings`, unless those would not read back the same.
pub(crate) fn text(
    body: Result<String, toml::ser::Error>,
    settings: &Settings,
) -> Result<String, Error> {
    let unfit =
        |why: &dyn Display| Error::Input(format!("the settings do not fit a repro file: {why}"));
    let mut body = body.map_err(|error| Error::Input(error.to_string()))?;
    // Before the first table, where a plain value can stand too.
    let tables = body.find("\n[").unwrap_or(body.len());
    let own = settings.toml().map_err(|error| unfit(&error))?;
    body.insert_str(tables, &if own.is_empty() { own } else { format!("\n{own}") });
    let again = settings.read_or_default(&Document::new("the repro", &body));
    if again.map_err(|error| unfit(&error))? != *settings {
        return Err(unfit(&"TOML cannot hold a `None` whose default is something else"));
    }
    Ok(format!("# A Stepwell repro: `replay` runs it again.\n{body}"))
}

/// Writes a repro under `folder`, beside any different one of the same name. It is named after the
/// protocol, the bug or else the subject, and the rule, and then a `suffix`.
pub(crate) fn save(
    folder: &Path,
    words: [&str; 3],
    suffix: impl Display,
    text: &str,
) -> Result<PathBuf, Error> {
    let mut words = words.to_vec();
    words.dedup();
    let stem = format!("{}-{suffix}", files::safe_name(&words.join("-")));

    fs::create_dir_all(folder).map_err(Error::io(folder))?;
    let mut file = files::temporary(folder).map_err(Error::io(folder))?;
    file.write_all(text.as_bytes()).map_err(Error::io(folder))?;
    let (mut path, mut copies) = (folder.join(format!("{stem}.toml")), 1);
    loop {
        match file.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => file = taken.file,
            Err(failed) => return Err(Error::io(path)(failed.error)),
        }
        if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
            return Ok(path);
        }
        copies += 1;
        path = folder.join(format!("{stem}.{copies}.toml"));
    }
}
