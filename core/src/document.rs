//! Reads the TOML files that users write and keep, and points at the line of a mistake.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use encoding_rs_io::DecodeReaderBytesBuilder;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use toml::de::{DeTable, DeValue};

use crate::Error;
use crate::text::{list, printable, printable_lines};

/// The largest scenario, repro or report, in bytes.
const MAX_FILE: u64 = 16 << 20;
/// The name of the scenario that fixes nothing.
pub(crate) const SWARM: &str = "swarm";

/// The text of a file, and its name in messages.
#[derive(Clone, Debug)]
pub struct Document {
    /// Its path or name as it was given, for reports that programs read.
    pub(crate) path: String,
    /// The same, as a part of one line.
    pub(crate) name: String,
    pub(crate) text: String,
}

/// Something impossible in a file, and the path of keys and indexes that leads to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KeyError {
    pub(crate) path: String,
    pub(crate) message: String,
}

impl KeyError {
    pub(crate) fn at<T>(path: impl Into<String>, message: impl Into<String>) -> Result<T, Self> {
        Err(Self { path: path.into(), message: message.into() })
    }
}

impl Document {
    /// A document that is already in memory.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        let path = name.into();
        Self { name: printable(&path).into_owned(), path, text: text.into() }
    }

    /// The scenario that fixes nothing.
    pub fn swarm() -> Self {
        Self::new(SWARM, "")
    }

    /// Reads a file in UTF-8 or, if it has a byte order mark, UTF-16.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(Error::io(path))?;
        let mut bytes = vec![];
        let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
        decoded.take(MAX_FILE + 1).read_to_end(&mut bytes).map_err(Error::io(path))?;
        if bytes.len() as u64 > MAX_FILE {
            let name = crate::text::path(path);
            return Err(Error::Limit(format!("{name}: over the limit of {} MiB", MAX_FILE >> 20)));
        }
        Ok(Self::new(path.to_string_lossy(), String::from_utf8_lossy(&bytes)))
    }

    /// Parses it, unless its `format` is not from 1 to `supported`.
    pub(crate) fn parse<T: DeserializeOwned>(&self, supported: u32) -> Result<T, Error> {
        #[derive(Deserialize)]
        struct Version {
            format: Option<u32>,
        }
        match self.parse_as::<Version>()?.format {
            Some(format) if !(1..=supported).contains(&format) => {
                let message = wrong_format(format, supported);
                Err(self.blame(KeyError { path: "format".into(), message }))
            }
            _ => self.parse_as(),
        }
    }

    /// Its `[settings]`. They are parsed apart, so that the code which parses the rest of a file is
    /// compiled once and not for each protocol.
    pub(crate) fn settings<S: DeserializeOwned>(&self) -> Result<Option<S>, Error> {
        #[derive(Deserialize)]
        struct Only<S> {
            settings: Option<S>,
        }
        Ok(self.parse_as::<Only<S>>()?.settings)
    }

    /// The keys at its top.
    pub(crate) fn keys(&self, supported: u32) -> Result<FxHashMap<String, IgnoredAny>, Error> {
        self.parse(supported)
    }

    pub(crate) fn parse_as<T: DeserializeOwned>(&self) -> Result<T, Error> {
        toml::from_str(&self.text).map_err(|error| self.error(error.span(), error.message()))
    }

    /// The error for something that is wrong with the file as a whole.
    pub(crate) fn file_error(&self, why: impl Display) -> Error {
        Error::Input(format!("{}: {why}", self.name))
    }

    /// The error for a mistake, at the nearest key on its path that the file has.
    pub(crate) fn blame(&self, mistake: KeyError) -> Error {
        let root = DeTable::parse(&self.text).ok().map(|root| DeValue::Table(root.into_inner()));
        let (mut value, mut span) = (root.as_ref(), None);
        for key in mistake.path.split('.') {
            let child = value.and_then(|value| match key.parse::<usize>() {
                Ok(index) => value.get(index),
                Err(_) => value.get(key),
            });
            span = child.map(|child| child.span()).or(span);
            value = child.map(|child| child.get_ref());
        }
        self.error(span, &mistake.message)
    }

    fn error(&self, span: Option<Range<usize>>, message: &str) -> Error {
        let Some(span) = span.filter(|span| span.end > 0 && self.text.get(span.clone()).is_some())
        else {
            return Error::Input(printable_lines(&format!("{}: {message}", self.name)));
        };
        let annotation = AnnotationKind::Primary.span(span);
        let snippet = Snippet::source(&self.text).path(&self.name).annotation(annotation);
        let group = Level::ERROR.no_name().primary_title(message).element(snippet);
        Error::Input(printable_lines(&Renderer::plain().render(&[group])))
    }
}

pub(crate) fn wrong_format(format: u32, supported: u32) -> String {
    let advice = if format > supported { "; a newer Stepwell wrote it, so upgrade" } else { "" };
    let read = list(1..=supported);
    format!("this file has format {format}, and this Stepwell reads format {read}{advice}")
}
