//! Shows a diagnostic as a compiler would.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Level, Origin, Renderer, Snippet};
use serde::de::IgnoredAny;

use super::{Diagnostic, Location, Mark};
use crate::text::{abridged, printable};

/// Wide enough for a whole record with short names. A longer one is cut around what is underlined.
const WIDTH: usize = 200;

pub(super) fn diagnostic(diagnostic: &Diagnostic, colour: bool) -> String {
    let title = Level::ERROR.primary_title(words(&diagnostic.message)).id(diagnostic.rule);
    let mut elements: Vec<Element<'_>> = vec![];
    for (rank, location) in diagnostic.locations.iter().enumerate() {
        let origin = Origin::path(printable(&location.file)).line(location.line as usize);
        elements.push(origin.into());
        let kind = if rank == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
        elements.push(match &location.record {
            Some(record) => snippet(location, record, kind),
            None => Level::NOTE.message(words(&location.label)).into(),
        });
    }
    if diagnostic.history.len() > 1 {
        let step =
            |at: &Location| format!("\n{}:{}: {}", printable(&at.file), at.line, words(&at.label));
        let steps: String = diagnostic.history.iter().map(step).collect();
        elements.push(Level::NOTE.message(format!("the node's last steps:{steps}")).into());
    }
    elements.extend(diagnostic.notes.iter().map(|note| Level::NOTE.message(words(note)).into()));
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    renderer.term_width(WIDTH).render(&[title.elements(elements)]) + "\n"
}

fn words(text: &str) -> String {
    printable(&abridged(text)).into_owned()
}

fn snippet(location: &Location, record: &str, kind: AnnotationKind) -> Element<'static> {
    // Escapes make the text longer, and so move the spans.
    let shifted = |offset: usize| printable(&record[..offset]).len();
    let fields = fields(record);
    let annotations = location.marks.iter().map(|(mark, label)| {
        let span = span(record, &fields, mark);
        let label = Some(words(label)).filter(|label| !label.is_empty());
        kind.span(shifted(span.start)..shifted(span.end)).label(label)
    });
    let source = Snippet::source(printable(record).into_owned());
    source.line_start(location.line as usize).annotations(annotations).into()
}

fn span(record: &str, fields: &[(String, Range<usize>)], mark: &Mark) -> Range<usize> {
    let field = fields.iter().find(|(name, span)| match mark {
        Mark::Record => false,
        Mark::Field(wanted) => name == wanted,
        Mark::Byte(byte) => span.contains(byte),
    });
    match (field, mark) {
        (Some((_, span)), _) => span.clone(),
        (None, Mark::Byte(byte)) => {
            let start = record.floor_char_boundary(*byte);
            start..record.ceil_char_boundary(start + 1)
        }
        (None, _) => 0..record.len(),
    }
}

/// Each field of an object, with where its name and value stand, as far as it is JSON.
fn fields(record: &str) -> Vec<(String, Range<usize>)> {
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
