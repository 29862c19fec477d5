//! CSV that is safe to open in a spreadsheet.

use std::borrow::Cow;
use std::io::{self, Write};

use crate::report::cell;
use crate::report::console::say;
use crate::words;

pub struct GuardedCsv {
    writer: csv::Writer<Box<dyn Write>>,
    verbatim: bool,
    guarded: u64,
}

impl GuardedCsv {
    pub fn new(verbatim: bool) -> GuardedCsv {
        GuardedCsv::to(Box::new(super::screen::Screen::new()), verbatim)
    }

    pub fn to(writer: Box<dyn Write>, verbatim: bool) -> GuardedCsv {
        GuardedCsv {
            writer: csv::WriterBuilder::new().buffer_capacity(64 << 10).from_writer(writer),
            verbatim,
            guarded: 0,
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
        for text in cells {
            let safe = if self.verbatim { Cow::Borrowed(text.as_ref()) } else { cell::guard(text.as_ref()) };
            self.guarded += u64::from(matches!(safe, Cow::Owned(_)));
            self.writer.write_field(safe.as_bytes()).map_err(unwrap_io)?;
        }
        self.writer.write_record(None::<&[u8]>).map_err(unwrap_io)
    }

    /// Flushes, and says on stderr if any text was changed.
    pub fn finish(mut self) -> io::Result<()> {
        if self.guarded > 0 {
            let cells = words::count(self.guarded, "cell");
            say(format!("note: put a ' before {cells} that a spreadsheet would run as a formula; --verbatim does not"));
        }
        self.writer.flush()
    }
}

/// Keeps a closed pipe recognisable.
fn unwrap_io(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
