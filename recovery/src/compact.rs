//! A shortcut for records spelled as CCF spells them: sorted keys, no spaces, no escapes.
//!
//! It is several times faster than serde, which reads whatever this declines and alone decides
//! what is an error.

use crate::words::digits;
use crate::{Name, Record};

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
        kind = cursor.string()?.parse().ok();
        message = cursor.string()?.parse().ok();
        node = cursor.string().map(Name::from);
        open_kind = cursor.string()?.parse().ok();
        post = cursor.string()?.parse().ok();
        post_timeout = cursor.string()?.parse().ok();
        pre = cursor.string()?.parse().ok();
        pre_timeout = cursor.string()?.parse().ok();
        pre_version = cursor.number();
        restart = cursor.skip("true").then_some(true);
        sequence = cursor.number();
        source = cursor.string().map(Name::from);
        target = cursor.string().map(Name::from);
        txid = cursor.string()?.parse().ok();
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::RngSeed;

    use super::*;

    const RECORDS: &[&str] = &[
        r#"{"batch":0,"kind":"send","message":"gossip","node":"東京","pre_version":22,"sequence":1,"target":"b","txid":"2.19"}"#,
        r#"{"chosen":"b","kind":"iamopen_accepted","node":"a","open_kind":"Quorum","post":"Joining","post_timeout":"Voting","pre":"Joining","pre_timeout":"Open","restart":true,"sequence":18446744073709551615,"source":"b","version":26}"#,
    ];

    #[test]
    fn it_takes_ccfs_spelling() {
        for text in RECORDS {
            assert_eq!(serde_json::to_string(&parse(text).unwrap()).unwrap(), *text);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 5000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn what_it_takes_serde_reads_alike(
            record in select(RECORDS),
            (at, removed) in (any::<Index>(), 0..3_usize),
            added in select(&["", "0", "9", "-", ".5", "e1", " ", "\t", "\"", "\\", "\\u0041", ",", "}", "é"]),
        ) {
            let start = record.floor_char_boundary(at.index(record.len() + 1));
            let text = [&record[..start], added, &record[record.ceil_char_boundary(start + removed)..]].concat();
            if let Some(record) = parse(&text) {
                prop_assert_eq!(Some(record), serde_json::from_str(&text).ok());
            }
        }
    }
}
