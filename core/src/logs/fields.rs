//! Finds the fields in a record's text.

use std::ops::Range;

use serde::de::IgnoredAny;

/// Each field of an object, with where its name and value stand, as far as it is JSON.
pub(crate) fn fields(record: &str) -> Vec<(String, Range<usize>)> {
    /// The value after the punctuation at `at`, and where it stands.
    fn value<'a, T: serde::Deserialize<'a>>(text: &'a str, at: usize) -> Option<(T, Range<usize>)> {
        let rest = text[at..].trim_start().strip_prefix(['{', ',', ':'])?.trim_start();
        let start = text.len() - rest.len();
        let mut values = serde_json::Deserializer::from_str(rest).into_iter();
        Some((values.next()?.ok()?, start..start + values.byte_offset()))
    }
    let mut end = 0;
    let field = || {
        let (name, key) = value::<String>(record, end)?;
        end = value::<IgnoredAny>(record, key.end)?.1.end;
        Some((name, key.start..end))
    };
    std::iter::from_fn(field).collect()
}
