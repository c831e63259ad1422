//! Turns the bytes of a file or a pipe into UTF-8, through gzip and from UTF-16.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::GzDecoder;

pub(super) const GZIP: &[u8] = b"\x1f\x8b\x08";
/// Formats that may hold records and are not read: each one's name, and its signature's offset.
const CONTAINERS: &[(&str, usize, &[u8])] = &[
    ("7z", 0, b"7z\xbc\xaf\x27\x1c"),
    ("bzip2", 4, b"1AY&SY"),
    ("compress", 0, b"\x1f\x9d\x90"),
    ("lz4", 0, b"\x04\x22\x4d\x18"),
    ("lzip", 0, b"LZIP\x01"),
    ("lzma", 0, b"\x5d\0\0\x80\0"),
    ("lzop", 0, b"\x89LZO\0"),
    ("rar", 0, b"Rar!\x1a\x07"),
    ("snappy", 4, b"sNaPpY"),
    ("systemd journal", 0, b"LPKSHHRH"),
    ("tar", 257, b"ustar\0"),
    ("tar", 257, b"ustar  \0"),
    ("xz", 0, b"\xfd7zXZ\0"),
    ("zip", 0, b"PK\x03\x04"),
    ("zstd", 0, b"\x28\xb5\x2f\xfd"),
    ("zstd", 0, b"\x50\x2a\x4d\x18"),
];
/// Fewer bytes hold no record, and may be part of a signature or of a byte order mark.
const SHORTEST: usize = 6;

type Source = Box<dyn Read + Send>;

/// The text of a source. One that has no more for now fails with [`ErrorKind::WouldBlock`], and
/// that error has a message if the source stops in the middle of gzip data.
pub(super) struct Text {
    source: Source,
    /// The first bytes, until there are enough to tell how to decode them.
    head: Option<Vec<u8>>,
}

impl Text {
    pub(super) fn new(source: impl Read + Send + 'static) -> Self {
        Self { source: Box::new(source), head: Some(vec![]) }
    }
}

impl Read for Text {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(head) = &mut self.head {
            let mut more = [0; 512];
            let read = self.source.read(&mut more)?;
            head.extend_from_slice(&more[..read]);
            if read > 0 && head.len() < SHORTEST {
                continue;
            }
            let has = |at: usize, bytes| head.get(at..).is_some_and(|it| it.starts_with(bytes));
            if let Some((name, ..)) = CONTAINERS.iter().find(|(_, at, bytes)| has(*at, bytes)) {
                let advice = "unpack it, or name the logs if it holds none";
                return Err(io::Error::other(format!("{name} files are not read; {advice}")));
            }
            let (compressed, head) = (has(0, GZIP), Cursor::new(std::mem::take(head)));
            let whole = head.chain(std::mem::replace(&mut self.source, Box::new(io::empty())));
            if compressed {
                let input = BufReader::with_capacity(32 << 10, Box::new(whole) as Source);
                self.source = Box::new(Gzip { between: Some(input), member: None });
            } else {
                let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(whole);
                (self.source, self.head) = (Box::new(text), None);
            }
        }
        self.source.read(buffer)
    }
}

/// Unlike flate2's `MultiGzDecoder`, this can tell whether a growing file stops between members.
struct Gzip {
    between: Option<BufReader<Source>>,
    member: Option<GzDecoder<BufReader<Source>>>,
}

impl Read for Gzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(input) = &mut self.between {
                if input.fill_buf()?.is_empty() {
                    return Ok(0);
                }
                self.member = self.between.take().map(GzDecoder::new);
            }
            match self.member.as_mut().map_or(Ok(0), |member| member.read(buffer)) {
                Ok(0) => self.between = self.member.take().map(GzDecoder::into_inner),
                Ok(read) => return Ok(read),
                Err(error) => {
                    let why = match error.kind() {
                        ErrorKind::WouldBlock | ErrorKind::UnexpectedEof => "is cut short".into(),
                        _ => format!("cannot be read: {error}"),
                    };
                    return Err(io::Error::new(error.kind(), format!("its gzip data {why}")));
                }
            }
        }
    }
}
