//! Checksummed frames, and reading past those that are torn or damaged.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use serde::Serialize;

const MAGIC: [u8; 2] = [0xF5, 0x9A];
/// The magic, then the payload's length and CRC-32 as little-endian `u32`s.
const HEADER: usize = 10;

pub fn append(buffer: &mut Vec<u8>, payload: &impl Serialize) {
    let start = buffer.len();
    buffer.extend_from_slice(&MAGIC);
    buffer.resize(start + HEADER, 0);
    postcard::to_io(payload, &mut *buffer).expect("plain data is written to memory");
    let (header, payload) = buffer[start..].split_at_mut(HEADER);
    header[2..6].copy_from_slice(&(payload.len() as u32).to_le_bytes());
    header[6..].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
}

/// Reads the frames of a file that may still be growing, through a window of it.
pub struct Frames {
    file: File,
    window: Vec<u8>,
    window_start: u64,
}

pub struct Frame<'a> {
    pub offset: u64,
    pub end: u64,
    pub payload: &'a [u8],
}

impl Frames {
    pub fn new(file: File) -> Frames {
        Frames { file, window: Vec::new(), window_start: 0 }
    }

    /// The whole frame that starts at `offset`, if there is one.
    pub fn at(&mut self, offset: u64) -> io::Result<Option<Frame<'_>>> {
        Ok(self.checked_length(offset)?.map(|length| self.frame(offset, length)))
    }

    /// The first whole frame at or after `offset`. Bytes with no frame after them are a torn tail.
    pub fn from(&mut self, mut offset: u64) -> io::Result<Option<Frame<'_>>> {
        let mut length = self.checked_length(offset)?;
        if length.is_none() {
            // Looking no further than the present end keeps a frame that is being written from passing for damage.
            let end = self.file.metadata()?.len();
            self.window.clear();
            while offset + HEADER as u64 <= end && length.is_none() {
                length = self.checked_length(offset)?;
                offset += u64::from(length.is_none());
            }
        }
        Ok(length.map(|length| self.frame(offset, length)))
    }

    fn frame(&self, offset: u64, length: usize) -> Frame<'_> {
        let start = (offset - self.window_start) as usize + HEADER;
        Frame { offset, end: offset + (HEADER + length) as u64, payload: &self.window[start..start + length] }
    }

    fn checked_length(&mut self, offset: u64) -> io::Result<Option<usize>> {
        let Some(header) = self.bytes(offset, HEADER)?.filter(|header| header[..2] == MAGIC) else { return Ok(None) };
        let field = |at: usize| u32::from_le_bytes([header[at], header[at + 1], header[at + 2], header[at + 3]]);
        let (length, checksum) = (field(2) as usize, field(6));
        let whole = self.bytes(offset, HEADER + length)?;
        Ok(whole.filter(|whole| length > 0 && crc32fast::hash(&whole[HEADER..]) == checksum).map(|_| length))
    }

    fn bytes(&mut self, offset: u64, count: usize) -> io::Result<Option<&[u8]>> {
        const SMALLEST: usize = 512;
        /// Reading over so many bytes costs less than another call.
        const SMALL_GAP: u64 = 4096;
        const LARGEST: usize = 256 << 10;
        let window_end = self.window_start + self.window.len() as u64;
        if offset < self.window_start || offset + count as u64 > window_end {
            // A damaged length must not become an allocation.
            if count > LARGEST && offset + count as u64 > self.file.metadata()?.len() {
                return Ok(None);
            }
            let in_sequence = (self.window_start..=window_end + SMALL_GAP).contains(&offset);
            let ahead = if in_sequence { (2 * self.window.len()).clamp(SMALLEST, LARGEST) } else { SMALLEST };
            self.fill(offset, ahead.max(count), count)?;
        }
        let start = (offset - self.window_start) as usize;
        Ok(self.window.get(start..start + count))
    }

    fn fill(&mut self, offset: u64, wanted: usize, needed: usize) -> io::Result<()> {
        self.window.resize(wanted, 0);
        self.window_start = offset;
        let mut filled = 0;
        while filled < needed {
            match self.file.read_at(&mut self.window[filled..], offset + filled as u64)? {
                0 => break,
                count => filled += count,
            }
        }
        self.window.truncate(filled);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn framed(texts: &[&str]) -> (Vec<u8>, Vec<usize>) {
        let (mut bytes, mut ends) = (Vec::new(), Vec::new());
        for text in texts {
            append(&mut bytes, text);
            ends.push(bytes.len());
        }
        (bytes, ends)
    }

    fn read_all(bytes: &[u8]) -> Vec<String> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        let (mut frames, mut offset, mut texts) = (Frames::new(file), 0, Vec::new());
        while let Some(frame) = frames.from(offset).unwrap() {
            texts.push(postcard::from_bytes(frame.payload).unwrap());
            offset = frame.end;
        }
        texts
    }

    #[test]
    fn a_file_cut_at_any_byte_gives_the_frames_before_the_cut() {
        let texts = ["one", "two", "three"];
        let (bytes, ends) = framed(&texts);
        for cut in 0..=bytes.len() {
            let whole = &texts[..ends.iter().filter(|&&end| end <= cut).count()];
            assert_eq!(read_all(&bytes[..cut]), whole);
            assert_eq!(read_all(&[&bytes[..cut], &[0; 600]].concat()), whole);
        }
    }

    #[test]
    fn damage_to_any_byte_costs_only_its_frame() {
        let (bytes, ends) = framed(&["one", "two", "three"]);
        for place in ends[0]..ends[1] {
            let mut damaged = bytes.clone();
            damaged[place] ^= 0xFF;
            assert_eq!(read_all(&damaged), ["one", "three"]);
        }
    }

    #[test]
    fn a_frame_may_be_larger_than_the_window() {
        let long = "x".repeat(1 << 20);
        assert_eq!(read_all(&framed(&["a", &long, "b"]).0), ["a", &long, "b"]);
    }
}
