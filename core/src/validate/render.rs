//! Shows a diagnostic as a compiler would.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};

use super::{Diagnostic, Location};
use crate::logs::{Highlight, fields};
use crate::text::{abridged, printable};

/// A record is shown in rows of about this many bytes, so that a label has room beside any field.
const ROW: usize = 96;
/// Of a record with more rows than this, only those that are underlined are shown.
const MAX_ROWS: usize = 6;
/// The most lines of a message that are shown after its first.
const MAX_DETAILS: usize = 60;

pub(super) fn diagnostic(diagnostic: &Diagnostic, colour: bool) -> String {
    let (headline, details) =
        diagnostic.message.split_once('\n').unwrap_or((&diagnostic.message, ""));
    let title = Level::ERROR.primary_title(words(headline)).id(&diagnostic.rule);
    let mut groups = vec![];
    let mut group = Group::with_title(title);
    for (rank, location) in diagnostic.locations.iter().enumerate() {
        let kind = if rank == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
        // A snippet's own heading would give a row and a column that the log does not have.
        let origin = Origin::path(printable(&location.file)).line(location.line as usize);
        if rank > 0 {
            groups.push(std::mem::replace(&mut group, Group::with_level(Level::NOTE)));
        }
        groups.push(group.element(origin));
        let level = if rank == 0 { Level::ERROR } else { Level::NOTE };
        group = Group::with_level(level).element(match &location.record {
            Some(record) => snippet(location, record, kind),
            None => Level::NOTE.message(words(&location.label)).into(),
        });
    }
    let details = details.lines().take(MAX_DETAILS).map(str::trim_start);
    let notes = details.chain(diagnostic.notes.iter().map(String::as_str));
    let mut notes = Vec::from_iter(notes.map(words));
    if diagnostic.history.len() > 1 {
        let step =
            |at: &Location| format!("\n{}:{}: {}", printable(&at.file), at.line, words(&at.label));
        let steps: String = diagnostic.history.iter().map(step).collect();
        notes.push(format!("the node's last steps, in the order that they took effect:{steps}"));
    }
    groups.push(group.elements(notes.into_iter().map(|note| Level::NOTE.message(note))));
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    let text = renderer.term_width(usize::MAX / 4).render(&groups);
    // The title's group ends with an empty row, and the first snippet begins with one.
    let doubled =
        |row| row == 2 && diagnostic.locations.first().is_some_and(|it| it.record.is_some());
    let rows = text.lines().enumerate().filter(|&(row, _)| !doubled(row));
    rows.map(|(_, row)| row).collect::<Vec<_>>().join("\n")
}

fn words(text: &str) -> String {
    printable(&abridged(text)).into_owned()
}

fn snippet(location: &Location, record: &str, kind: AnnotationKind) -> Element<'static> {
    let fields = fields(record);
    let rows = rows(record, &fields);
    let shown: Vec<_> = rows.iter().map(|row| printable(&record[row.clone()])).collect();
    // Escapes and the ends of rows move the spans.
    let moved = |row: usize, offset: usize| {
        let above: usize = shown[..row].iter().map(|row| row.len() + 1).sum();
        above + printable(&record[rows[row].start..offset]).len()
    };
    let annotations = location.highlights.iter().map(|(highlight, label)| {
        let Range { start, end } = span(record, &fields, highlight);
        let first = rows.partition_point(|row| row.start <= start).saturating_sub(1);
        let last = rows.partition_point(|row| row.end < end).max(first);
        let label = Some(words(label)).filter(|label| !label.is_empty());
        kind.span(moved(first, start)..moved(last, end)).label(label)
    });
    let source = Snippet::source(shown.join("\n")).line_numbering(false);
    source.fold(rows.len() > MAX_ROWS).annotations(annotations).into()
}

/// Breaks a record into at least one row, between its fields where it can.
fn rows(record: &str, fields: &[(String, Range<usize>)]) -> Vec<Range<usize>> {
    let (mut rows, mut start) = (vec![], 0);
    while record.len() - start > ROW {
        let fitting = fields.partition_point(|(_, field)| field.start <= start + ROW);
        let between = fields[..fitting].last().map(|(_, field)| field.start);
        let end = between.filter(|&end| end > start + 1);
        let full = record.floor_char_boundary(start + ROW);
        let end = end.or_else(|| Some(start + record[start..full].rfind(',')? + 1)).unwrap_or(full);
        rows.push(std::mem::replace(&mut start, end)..end);
    }
    rows.push(start..record.len());
    rows
}

fn span(record: &str, fields: &[(String, Range<usize>)], highlight: &Highlight) -> Range<usize> {
    let field = fields.iter().find(|(name, span)| match highlight {
        Highlight::Record => false,
        Highlight::Field(wanted) => name == wanted,
        Highlight::Byte(byte) => span.contains(byte),
    });
    match (field, highlight) {
        (Some((_, span)), _) => span.clone(),
        (None, Highlight::Byte(byte)) => {
            let start = record.floor_char_boundary(*byte);
            start..record.ceil_char_boundary(start + 1)
        }
        // A field that is missing belongs before the closing brace.
        (None, Highlight::Field(_)) if record.ends_with('}') => record.len() - 1..record.len(),
        (None, _) => 0..record.len(),
    }
}
