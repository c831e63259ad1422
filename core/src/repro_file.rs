//! What the repro files of sweeps and of searches share: their names, and their settings.

use std::fmt::Display;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::document::Document;
use crate::settings::value;
use crate::{Error, files};

/// Settings as a file holds them. TOML has no way to write `()`.
pub(crate) fn stored<S: Serialize>(settings: S) -> Option<S> {
    Some(settings).filter(|settings| !value(settings).is_null())
}

/// The settings of a file, with the `former` ones in place of any that it lacks.
pub(crate) fn settings<S: DeserializeOwned + Default>(
    document: &Document,
    former: &str,
) -> Result<S, Error> {
    let own = document.settings()?.unwrap_or_default();
    if former.is_empty() {
        return Ok(own);
    }
    Ok(with_former(document, former)?.settings()?.unwrap_or_default())
}

fn with_former(document: &Document, former: &str) -> Result<Document, Error> {
    let name = "the protocol's former settings";
    let mut settings = Document::new(name, former).table(u32::MAX)?;
    settings.extend(document.settings::<toml::Table>()?.unwrap_or_default());
    Ok(Document::new(
        name,
        toml::Table::from_iter([("settings".into(), settings.into())]).to_string(),
    ))
}

/// The text of a repro, unless its `settings` would not read back the same.
pub(crate) fn text<S: Serialize + DeserializeOwned + Default>(
    repro: &impl Serialize,
    settings: &Option<S>,
) -> Result<String, Error> {
    let unfit =
        |why: &dyn Display| Error::Input(format!("the settings do not fit a repro file: {why}"));
    let body = toml::to_string(repro).map_err(|error| unfit(&error))?;
    let again = Document::new("the repro", &body).settings().map_err(|error| unfit(&error))?;
    let of = |settings: &Option<S>| value(settings.as_ref().unwrap_or(&S::default()));
    if of(&again) != of(settings) {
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
