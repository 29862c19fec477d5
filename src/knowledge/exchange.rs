//! The knowledge base as JSON lines, for carrying it to another machine or tool.

use std::io::{self, BufRead, Read, Write};

use super::{Error, Log, Session};

const HEADING: &str = r#"{"sweepstake_knowledge":1}"#;
const LONGEST_LINE: u64 = 64 << 20;

#[derive(Debug, Default, PartialEq)]
pub struct Contents {
    pub sessions: Vec<Session>,
    pub logs: Vec<Log>,
}

/// Whether a file that starts with these bytes is meant to be an export.
pub fn is_export(start: &[u8]) -> bool {
    start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start).trim_ascii_start().starts_with(b"{")
}

/// Writes a heading, then one session or one cluster's log on each line.
pub fn export(contents: &Contents, mut out: impl Write) -> io::Result<()> {
    writeln!(out, "{HEADING}")?;
    for session in &contents.sessions {
        serde_json::to_writer(&mut out, session)?;
        writeln!(out)?;
    }
    for log in &contents.logs {
        serde_json::to_writer(&mut out, log)?;
        writeln!(out)?;
    }
    out.flush()
}

/// Tells a log's line from a session's.
#[derive(serde::Deserialize)]
struct OfCluster {
    #[serde(rename = "cluster")]
    _cluster: serde::de::IgnoredAny,
}

fn is_newer_heading(line: &str) -> bool {
    let rest = line.strip_prefix(HEADING.trim_end_matches("1}")).unwrap_or_default();
    rest.split([',', '}']).next().and_then(|version| version.parse::<u32>().ok()) > Some(1)
}

/// Reads what [`export`] wrote, or several such files joined.
pub fn import(mut input: impl BufRead) -> Result<Contents, Error> {
    let (mut contents, mut headed, mut bytes) = (Contents::default(), false, Vec::new());
    for line in 1.. {
        let refuse = |problem: String| Error::Import { line, problem };
        bytes.clear();
        let length =
            input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes).map_err(|e| refuse(e.to_string()))?;
        if length as u64 == LONGEST_LINE {
            return Err(refuse(format!("it is longer than the limit of {} MiB", LONGEST_LINE >> 20)));
        }
        let text = String::from_utf8_lossy(&bytes);
        match text.trim_start_matches('\u{feff}').trim() {
            HEADING => headed = true,
            "" if length == 0 && headed => break,
            "" if length > 0 => {}
            text if is_newer_heading(text) => {
                return Err(refuse("it was exported by a newer release; upgrade sweepstake".into()));
            }
            text if headed && serde_json::from_str::<OfCluster>(text).is_ok() => {
                let log = serde_json::from_str(text);
                contents.logs.push(log.map_err(|error| refuse(format!("it is not a cluster's log ({error} of it)")))?);
            }
            text if headed => {
                let session = serde_json::from_str(text);
                contents
                    .sessions
                    .push(session.map_err(|error| refuse(format!("it is not a session ({error} of it)")))?);
            }
            _ => return Err(refuse(format!("expected {HEADING}, as `sweepstake knowledge export` writes first"))),
        }
    }
    Ok(contents)
}
