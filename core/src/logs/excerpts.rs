//! Finds the text of records again, for the few that a report quotes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use super::batch::Batch;
use super::scanner::Scanner;
use super::tail::Tail;
use super::{Format, LineId};

/// How much is kept in memory. Real runs fit, so a restart that truncates a log loses nothing.
const IN_MEMORY: usize = 4 << 20;

/// The text of each line that is wanted, once it is found.
pub(super) type Wanted = BTreeMap<LineId, Option<String>>;

/// The records that cannot be read again, and the first of those that can.
#[derive(Default)]
pub(super) struct Excerpts {
    batches: Vec<(usize, Batch)>,
    bytes: usize,
    /// The rest of what pipes gave: each record's line, length and text.
    spilled: Option<BufWriter<File>>,
}

impl Excerpts {
    /// Keeps what it must of `batch`. A full disk costs only the quotation, never the verdict.
    pub(super) fn keep(&mut self, log: usize, batch: Batch, stream: bool) {
        if self.bytes < IN_MEMORY {
            self.bytes += batch.text.len();
            self.batches.push((log, batch.compacted()));
        } else if stream {
            if self.spilled.is_none() {
                let file = tempfile::tempfile().ok();
                self.spilled = file.map(|file| BufWriter::with_capacity(1 << 16, file));
            }
            let Some(file) = &mut self.spilled else { return };
            let _ = batch.entries(log).try_for_each(|(line_id, entry)| {
                let text = entry.text;
                let head = [line_id.0, text.len() as u64].map(u64::to_le_bytes);
                file.write_all(head.as_flattened())?;
                file.write_all(text.as_bytes())
            });
        }
    }

    /// Fills in what was kept.
    pub(super) fn recall(&mut self, wanted: &mut Wanted) {
        for (log, batch) in &self.batches {
            fill(wanted, *log, batch);
        }
        if let Some(file) = &mut self.spilled {
            let _ = recall_spilled(file, wanted);
            let _ = file.seek(io::SeekFrom::End(0));
        }
    }
}

fn recall_spilled(file: &mut BufWriter<File>, wanted: &mut Wanted) -> io::Result<()> {
    file.rewind()?;
    let mut file = BufReader::with_capacity(1 << 16, file.get_mut());
    let (mut head, mut text) = ([[0; 8]; 2], vec![]);
    while !file.fill_buf()?.is_empty() {
        file.read_exact(head.as_flattened_mut())?;
        let [line_id, length] = head.map(u64::from_le_bytes);
        text.clear();
        (&mut file).take(length).read_to_end(&mut text)?;
        if let Some(slot) = wanted.get_mut(&LineId(line_id)) {
            *slot = Some(String::from_utf8_lossy(&text).into_owned());
        }
    }
    Ok(())
}

/// Fills in the rest of one log's lines from its file.
pub(super) fn reread(wanted: &mut Wanted, log: usize, path: &Path, format: &Format) {
    let mut missing = wanted.range(LineId::new(log, 0)..LineId::new(log + 1, 0)).rev();
    let Some((&last, _)) = missing.find(|(_, text)| text.is_none()) else { return };
    let mut scanner = Scanner::new(Tail::new(path.to_owned()), format, true);
    while wanted[&last].is_none() {
        let mut batch = Batch::default();
        let scanned = scanner.scan(&mut batch);
        fill(wanted, log, &batch);
        if scanned.is_err() {
            break;
        }
    }
}

fn fill(wanted: &mut Wanted, log: usize, batch: &Batch) {
    for (line_id, entry) in batch.entries(log) {
        if let Some(text) = wanted.get_mut(&line_id) {
            *text = Some(entry.text.to_owned());
        }
    }
}
