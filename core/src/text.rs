//! Small pieces of the sentences that Stepwell prints.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

/// Joins items as "a, b and c".
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// A number with its noun, as "1 node" or "3 nodes".
pub fn count<N: Display>(number: N, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// The error for a name that is not among those known.
pub fn unknown<T: Display>(what: &str, name: &str, known: impl IntoIterator<Item = T>) -> String {
    match list(known) {
        known if known.is_empty() => format!("unknown {what} {name:?}; there are none"),
        known => format!("unknown {what} {name:?}; the choices are {known}"),
    }
}

/// Whether a terminal would act on a character, and not just show it.
pub(crate) fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes the characters that a terminal would act on, so that users' text stays text.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_terminal_control) {
        return text.into();
    }
    let escape = |c: char| {
        if is_terminal_control(c) { c.escape_default().to_string() } else { c.to_string() }
    };
    text.chars().map(escape).collect::<String>().into()
}

/// A path as part of one line of a message. Unlike [`Path::display`], it is [`printable`].
pub fn path(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}

/// Cuts short a sentence that quotes far too much of a user's text.
pub fn abridged(text: &str) -> Cow<'_, str> {
    clip(text, 600)
}

/// The first `most` characters of a text, and an ellipsis if it has more.
pub fn clip(text: &str, most: usize) -> Cow<'_, str> {
    let end = text.char_indices().nth(most);
    end.map_or(text.into(), |(end, _)| format!("{}…", &text[..end]).into())
}

/// The first word of a label, which may be quoted. It is the kind of a message or an event.
pub(crate) fn first_word(text: &str) -> &str {
    let ends_word = |letter: char| !letter.is_alphanumeric() && !matches!(letter, '_' | '-');
    text.trim_start_matches('"').split(ends_word).next().unwrap_or_default()
}

/// The commonest first words of some labels, each with its count: "Ping (12) and Ack (9)".
pub(crate) fn commonest_kinds(labels: impl Iterator<Item: AsRef<str>>) -> String {
    let mut kinds = BTreeMap::<String, u64>::new();
    labels.for_each(|label| *kinds.entry(first_word(label.as_ref()).to_owned()).or_default() += 1);
    let mut kinds = Vec::from_iter(kinds);
    tiny_sort::stable::sort_by_key(&mut kinds, |&(_, times)| Reverse(times));
    list(kinds.iter().take(4).map(|(kind, times)| format!("{kind} ({times})")))
}

/// [`printable`] for text of several lines, whose line ends stay.
pub fn printable_lines(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_read_as_prose() {
        assert_eq!([list([0; 0]), list([1]), list([1, 2, 3])], ["", "1", "1, 2 and 3"]);
    }

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(printable("é\u{1b}[2J\r\u{202e}"), "é\\u{1b}[2J\\r\\u{202e}");
        assert_eq!(printable_lines("a\n\u{7}"), "a\n\\u{7}");
    }
}
