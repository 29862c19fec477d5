//! The knowledge base as JSON lines, for carrying it to another machine or tool.

use std::io::{self, BufRead, Read, Write};

use super::{Error, Session};

const HEADING: &str = r#"{"sweepstake_knowledge":1}"#;
const LONGEST_LINE: u64 = 64 << 20;

/// Writes a heading, then one session on each line.
pub fn export(sessions: &[Session], mut out: impl Write) -> io::Result<()> {
    writeln!(out, "{HEADING}")?;
    for session in sessions {
        serde_json::to_writer(&mut out, session)?;
        writeln!(out)?;
    }
    out.flush()
}

/// Reads what [`export`] wrote, or several such files joined.
pub fn import(mut input: impl BufRead) -> Result<Vec<Session>, Error> {
    let (mut sessions, mut headed, mut bytes) = (Vec::new(), false, Vec::new());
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
            text if headed => {
                let session = serde_json::from_str(text);
                sessions.push(session.map_err(|error| refuse(format!("it is not a session ({error} of it)")))?);
            }
            _ => return Err(refuse(format!("expected {HEADING}, as `sweepstake knowledge export` writes first"))),
        }
    }
    Ok(sessions)
}
