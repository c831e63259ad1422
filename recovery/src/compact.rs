//! A shortcut for records spelled as CCF spells them: sorted keys, no spaces, no escapes.
//!
//! It is several times faster than serde, which reads whatever this declines and alone decides
//! what is an error.

use crate::words::digits;
use crate::{Kind, MessageKind, Name, OpenKind, Phase, Record, TxId};

/// The record, if it is a send or an execution in CCF's spelling.
#[inline]
pub(crate) fn parse(text: &str) -> Option<Record<'_>> {
    let mut cursor = Cursor(text.strip_prefix('{')?);
    let mut record = Record::default();
    macro_rules! read {
        ($($field:ident = $value:expr;)+) => {$(
            if cursor.skip(concat!('"', stringify!($field), "\":")) {
                record.$field = Some($value?);
                if !cursor.skip(",") {
                    return (cursor.0 == "}").then_some(record);
                }
            }
        )+};
    }
    read! {
        batch = cursor.number();
        chosen = cursor.string().map(Name::from);
        kind = Kind::from_word(cursor.string()?);
        message = MessageKind::from_word(cursor.string()?);
        node = cursor.string().map(Name::from);
        open_kind = OpenKind::from_word(cursor.string()?);
        post = Phase::from_word(cursor.string()?);
        post_timeout = Phase::from_word(cursor.string()?);
        pre = Phase::from_word(cursor.string()?);
        pre_timeout = Phase::from_word(cursor.string()?);
        pre_version = cursor.number();
        restart = cursor.skip("true").then_some(true);
        sequence = cursor.number();
        source = cursor.string().map(Name::from);
        target = cursor.string().map(Name::from);
        txid = TxId::from_word(cursor.string()?);
        version = cursor.number();
    }
    None
}

struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn skip(&mut self, expected: &str) -> bool {
        self.0.strip_prefix(expected).map(|rest| self.0 = rest).is_some()
    }

    #[inline]
    fn number(&mut self) -> Option<u64> {
        let (number, rest) = digits(self.0)?;
        let padded = self.0.starts_with('0') && self.0.len() - rest.len() > 1;
        self.0 = rest;
        (!padded).then_some(number)
    }

    #[inline]
    fn string(&mut self) -> Option<&'a str> {
        let text = self.0.strip_prefix('"')?;
        let end = text.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
        let (string, rest) = text.split_at(end);
        self.0 = rest.strip_prefix('"')?;
        Some(string)
    }
}
