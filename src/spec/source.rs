//! A text that errors can point into: a spec, a table, a template or an argument.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::SpecError;

/// The largest file that is read as text, in bytes.
pub const MAX_FILE_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// As errors show it.
    pub name: String,
    pub text: String,
    /// Absolute. Relative paths in the text start here.
    pub folder: PathBuf,
}

impl Source {
    pub fn read(path: impl AsRef<Path>) -> Result<Source, SpecError> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let unreadable = |cause: String| SpecError::new(format!("cannot read {name}: {cause}"));
        let text = read_text(path).map_err(unreadable)?;
        let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let folder = parent.canonicalize().map_err(|error| unreadable(error.to_string()))?;
        Ok(Source { name, text, folder })
    }

    /// A text that names no files, from a stream.
    pub fn take(name: &str, input: impl Read) -> Result<Source, SpecError> {
        let text = take_text(input, 0).map_err(|cause| SpecError::new(format!("cannot read {name}: {cause}")))?;
        Ok(Source::inline(name, text))
    }

    /// The spec of a sweep with no file. A single word is shell code; several are an argument vector.
    pub fn for_command(words: &[String], folder: impl Into<PathBuf>) -> Source {
        let run = match words {
            [script] => quoted(script),
            _ => format!("[{}]", words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(", ")),
        };
        Source { name: "command".into(), text: format!("run: {run}\n"), folder: folder.into() }
    }

    /// With one more key at the top level.
    pub fn with(self, key: &str, value: &str) -> Source {
        Source { text: format!("{}{key}: {}\n", self.text, quoted(value)), ..self }
    }

    /// A text that names no files.
    pub fn inline(name: impl Into<String>, text: impl Into<String>) -> Source {
        Source { name: name.into(), text: text.into(), folder: PathBuf::from("/") }
    }
}

/// A double-quoted YAML scalar on one line.
pub(super) fn quoted(text: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => format!("\\u{:04x}", letter as u32),
        _ if letter.is_control() => format!("\\u{:04x}", letter as u32),
        _ => letter.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// The error is a cause, to follow the file's name.
pub(super) fn read_text(path: &Path) -> Result<String, String> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    let size = file.metadata().map_err(|error| error.to_string())?.len();
    take_text(file, size)
}

/// `size` is in bytes, as far as it is known.
fn take_text(input: impl Read, size: u64) -> Result<String, String> {
    let too_large = || format!("it is larger than the limit of {} GiB", MAX_FILE_BYTES >> 30);
    if size > MAX_FILE_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_FILE_BYTES { Err(too_large()) } else { decode(&bytes) }
}

/// UTF-8, or what a byte-order mark says. Every line then ends in `\n` alone.
pub(super) fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let fault = if malformed { text.find('\u{fffd}') } else { text.find('\0') };
    if let Some(offset) = fault {
        let line = 1 + text[..offset].matches('\n').count();
        return Err(format!("line {line} is not UTF-8 text; save it as plain text in UTF-8"));
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_order_marks_and_line_ends_leave_no_trace() {
        let wide: Vec<u8> = "\u{feff}é\r\nb\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in ["\u{feff}é\r\nb\r\n".as_bytes(), "é\rb\r".as_bytes(), &wide] {
            assert_eq!(decode(saved).unwrap(), "é\nb\n");
        }
    }

    #[test]
    fn another_encoding_is_refused_with_its_line() {
        assert!(decode(b"name\nZo\xeb\n").unwrap_err().contains("line 2 is not UTF-8"));
    }
}
