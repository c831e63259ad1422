//! One thread that only parses the records, with serde_json, into borrowed structs.

use std::borrow::Cow;
use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufRead, BufReader, Result};
use std::path::Path;

use memchr::memmem::Finder;
use serde::Deserialize;

#[derive(Deserialize)]
#[expect(dead_code, reason = "the fields are parsed and then dropped")]
struct Record<'a> {
    node: &'a str,
    sequence: u64,
    kind: &'a str,
    batch: Option<u64>,
    chosen: Option<&'a str>,
    expected_locations: Option<Vec<&'a str>>,
    message: Option<&'a str>,
    open_kind: Option<&'a str>,
    post: Option<&'a str>,
    post_timeout: Option<&'a str>,
    pre: Option<&'a str>,
    pre_timeout: Option<&'a str>,
    pre_version: Option<u64>,
    restart: Option<bool>,
    source: Option<&'a str>,
    target: Option<&'a str>,
    txid: Option<&'a str>,
    version: Option<u64>,
}

#[derive(Deserialize)]
struct JsonLine<'a> {
    #[serde(borrow)]
    msg: Cow<'a, str>,
}

/// Parses every record of the logs in `folder`, and counts them.
pub fn parse(folder: &Path) -> Result<usize> {
    let (marker, mut records, mut line) = (Finder::new("RDP_TRACE "), 0, String::new());
    for entry in fs::read_dir(folder)? {
        let mut file = BufReader::with_capacity(1 << 18, File::open(entry?.path())?);
        while file.read_line(&mut line)? > 0 {
            let text = match line.starts_with('{') {
                true => serde_json::from_str::<JsonLine<'_>>(&line)?.msg,
                false => line.as_str().into(),
            };
            if let Some(at) = marker.find(text.as_bytes()) {
                black_box(serde_json::from_str::<Record<'_>>(&text[at + marker.needle().len()..])?);
                records += 1;
            }
            line.clear();
        }
    }
    Ok(records)
}
