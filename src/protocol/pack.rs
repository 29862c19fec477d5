//! Packed logs: the output of many attempts in one file, as chunks that each say whose they are.
//!
//! A chunk is a tag (`O` for stdout, `E` for stderr), the attempt's id (`u64`), the length of the data (`u32`), a CRC-32
//! of those 13 bytes and the data (`u32`), and the data. Numbers are little-endian.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::facts::AttemptId;

const LABEL: usize = 13;
const HEADER: usize = LABEL + 4;
const LONGEST_CHUNK: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub const BOTH: [Stream; 2] = [Stream::Stdout, Stream::Stderr];

    fn tag(self) -> u8 {
        match self {
            Stream::Stdout => b'O',
            Stream::Stderr => b'E',
        }
    }
}

fn label(attempt: AttemptId, stream: Stream, length: usize) -> [u8; LABEL] {
    let mut label = [stream.tag(); LABEL];
    label[1..9].copy_from_slice(&attempt.0.to_le_bytes());
    label[9..].copy_from_slice(&(length as u32).to_le_bytes());
    label
}

fn checksum(label: &[u8], data: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(label);
    hasher.update(data);
    hasher.finalize().to_le_bytes()
}

/// The one writer of a pack. The file is made by the first chunk.
pub struct Writer {
    path: PathBuf,
    file: Option<File>,
    end: u64,
    framed: Vec<u8>,
}

impl Writer {
    pub fn new(path: PathBuf) -> Writer {
        let end = fs::metadata(&path).map_or(0, |metadata| metadata.len());
        Writer { path, file: None, end, framed: Vec::new() }
    }

    /// Where the next chunk will start.
    pub fn end(&self) -> u64 {
        self.end
    }

    /// Returns where the data went. What a failed call leaves is overwritten by the next.
    pub fn append(&mut self, attempt: AttemptId, stream: Stream, data: &[u8]) -> io::Result<Range<u64>> {
        self.framed.clear();
        for chunk in data.chunks(LONGEST_CHUNK) {
            let label = label(attempt, stream, chunk.len());
            self.framed.extend(label);
            self.framed.extend(checksum(&label, chunk));
            self.framed.extend(chunk);
        }
        let file = match &mut self.file {
            Some(file) => file,
            unopened => {
                self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
                unopened.insert(File::options().write(true).create(true).truncate(false).open(&self.path)?)
            }
        };
        let start = self.end;
        file.write_all_at(&self.framed, start)?;
        self.end += self.framed.len() as u64;
        Ok(start..self.end)
    }
}

/// Copies one stream of one attempt from the chunks that start within `range`, and returns the offset to go on from.
///
/// Reading stops at a chunk that is torn, zeroed or still being written. A pack that does not exist yet is empty.
pub fn read(
    path: &Path,
    attempt: AttemptId,
    stream: Stream,
    range: Range<u64>,
    to: &mut impl Write,
) -> io::Result<u64> {
    visit(path, attempt, &[stream], range, |_, data| to.write_all(data).map(|()| true))
}

/// Like [`read`], but shows each chunk of some streams to `each`, which says whether to go on.
pub fn visit(
    path: &Path,
    attempt: AttemptId,
    streams: &[Stream],
    range: Range<u64>,
    mut each: impl FnMut(Stream, &[u8]) -> io::Result<bool>,
) -> io::Result<u64> {
    let mut offset = range.start;
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(offset),
        opened => opened?,
    };
    let size = file.metadata()?.len();
    let mut pack = BufReader::new(file);
    pack.seek(SeekFrom::Start(offset.min(size)))?;
    let (mut header, mut data) = ([0; HEADER], Vec::new());
    while offset < range.end && size.saturating_sub(offset) >= HEADER as u64 {
        pack.read_exact(&mut header)?;
        let length = u32::from_le_bytes([header[9], header[10], header[11], header[12]]) as usize;
        let next = offset + (HEADER + length) as u64;
        let tagged = Stream::BOTH.map(Stream::tag).contains(&header[0]);
        if !tagged || length > LONGEST_CHUNK || next > size {
            break;
        }
        if let Some(&stream) = streams.iter().find(|stream| header[..LABEL] == label(attempt, **stream, length)) {
            data.resize(length, 0);
            pack.read_exact(&mut data)?;
            if header[LABEL..] != checksum(&header[..LABEL], &data) {
                break;
            }
            if !each(stream, &data)? {
                return Ok(next);
            }
        } else {
            pack.seek_relative(length as i64)?;
        }
        offset = next;
    }
    Ok(offset)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stdout_of(path: &Path, attempt: u64, start: u64) -> (String, u64) {
        let mut text = Vec::new();
        let offset = read(path, AttemptId(attempt), Stream::Stdout, start..u64::MAX, &mut text).unwrap();
        (String::from_utf8(text).unwrap(), offset)
    }

    #[test]
    fn a_reader_follows_one_stream_among_many() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("logs/pack");
        let mut writer = Writer::new(path.clone());
        assert_eq!(stdout_of(&path, 1, 0), (String::new(), 0));
        writer.append(AttemptId(1), Stream::Stdout, b"one ").unwrap();
        writer.append(AttemptId(2), Stream::Stdout, b"other").unwrap();
        writer.append(AttemptId(1), Stream::Stderr, b"warning").unwrap();
        let (text, offset) = stdout_of(&path, 1, 0);
        assert_eq!((text.as_str(), offset), ("one ", writer.end()));
        writer.append(AttemptId(1), Stream::Stdout, b"two").unwrap();
        assert_eq!(stdout_of(&path, 1, offset).0, "two");
    }

    #[test]
    fn a_torn_or_zeroed_tail_costs_only_its_own_chunk() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("pack");
        let mut writer = Writer::new(path.clone());
        writer.append(AttemptId(1), Stream::Stdout, b"whole").unwrap();
        let last = writer.append(AttemptId(1), Stream::Stdout, b"torn").unwrap();
        let bytes = fs::read(&path).unwrap();
        for cut in last.clone() {
            for zeros in [0, 4096] {
                fs::write(&path, [&bytes[..cut as usize], &vec![0; zeros]].concat()).unwrap();
                assert_eq!(stdout_of(&path, 1, 0).0, "whole", "cut at {cut}, {zeros} zeros");
            }
        }
    }

    #[test]
    fn the_layout_is_frozen() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("pack");
        Writer::new(path.clone()).append(AttemptId(258), Stream::Stderr, b"hi").unwrap();
        assert_eq!(fs::read(path).unwrap(), b"E\x02\x01\0\0\0\0\0\0\x02\0\0\0\x61\x42\xd5\xc6hi");
    }
}
