//! Standard output. A file or a pipe gets every byte as it is; a terminal gets nothing that could steer it.

use std::io::{self, IsTerminal, Stdout, Write};

/// In UTF-8, the control characters beyond ASCII begin with this.
const LEAD: u8 = 0xc2;

pub struct Screen<W = Stdout> {
    out: W,
    is_terminal: bool,
    /// A [`LEAD`] is held back until the next byte shows what it begins.
    has_lead: bool,
}

impl Screen {
    pub fn new() -> Screen {
        Screen { out: io::stdout(), is_terminal: io::stdout().is_terminal(), has_lead: false }
    }
}

impl<W: Write> Write for Screen<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.is_terminal {
            return self.out.write(bytes);
        }
        let mut shown = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            let had_lead = std::mem::replace(&mut self.has_lead, byte == LEAD);
            match (had_lead, byte) {
                (_, LEAD) => {}
                // A carriage return is how programs draw their progress.
                (_, b'\n' | b'\t' | b'\r') => shown.push(byte),
                (_, ..0x20 | 0x7f) | (true, 0x80..0xa0) => write!(shown, "{}", char::from(byte).escape_debug())?,
                (true, _) => shown.extend([LEAD, byte]),
                (false, _) => shown.push(byte),
            }
        }
        self.out.write_all(&shown).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_terminal_has_escapes_spelled_out_wherever_a_write_ends() {
        let text = "5 °C\t€\x1b[2J\u{9b}\x07\r\n";
        let shown = |is_terminal| {
            let mut screen = Screen { out: Vec::new(), is_terminal, has_lead: false };
            text.bytes().for_each(|byte| screen.write_all(&[byte]).unwrap());
            String::from_utf8(screen.out).unwrap()
        };
        assert_eq!([shown(false), shown(true)], [text, "5 °C\t€\\u{1b}[2J\\u{9b}\\u{7}\r\n"]);
    }
}
