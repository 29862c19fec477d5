//! The messages between the engine and a host's steward, and the stream that carries them.
//!
//! The steward greets with a line of text. Then come `Hello`, `Welcome` and `Request::Configure`, after which it
//! repeats what it knows of each attempt that is not yet acknowledged. Files and logs share the stream, and each keep
//! so little in flight that nothing waits long behind them.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};

use crate::facts::{AttemptId, Share};
use crate::protocol::pack::Stream;
use crate::protocol::{Report, Request, frame};
use crate::staging::{ToEngine, ToHost};

/// Starts each line that is ours, among whatever a login prints.
pub const MARKER: &str = "@sweepstake ";
/// Both ends must say the same. The number changes with the layout of any message.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 2)");
/// A steward that says this can still be collected from: it differs only in launches, and in what pilots are told.
pub const ELDER: &str = "0.1.0 (protocol 1)";

/// Seconds with nothing heard, after which the other end is taken to be away.
pub const SILENCE: f64 = 4.0;
/// Seconds with nothing heard, after which the stream is given up for a new one.
pub const HOPELESS: f64 = 20.0;

/// The last text before messages begin.
pub fn greeting() -> String {
    format!("\n{MARKER}speaks {VERSION}\n")
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToSteward {
    Hello(Hello),
    Request(Request),
    Acknowledge(AttemptId),
    /// A stamp of the steward's, sent back. The lease counts from it, so no delay on the way can lengthen the lease.
    Echo(f64),
    /// This many bytes of logs have arrived.
    Credit(usize),
    Files(ToHost),
    /// The run is over.
    Farewell,
    /// Slurm will end the job in this many seconds.
    Closing(f64),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hello {
    pub resource: String,
    pub cores: Option<u32>,
    pub memory: Option<u64>,
    pub gpus: Option<u32>,
    pub want_gpus: bool,
    pub env: Vec<(String, String)>,
    /// In seconds.
    pub lease: f64,
    pub cache_bytes: Option<u64>,
    /// Each with the offset up to which its log has arrived. The steward ends any other attempt that it has.
    pub outstanding: Vec<(AttemptId, u64)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromSteward {
    Welcome {
        capacity: Share,
        survey: super::Survey,
        /// The host's clock, in Unix seconds.
        clock: f64,
        stamp: f64,
    },
    /// Why this stream is of no more use.
    Refusal(String),
    Beat {
        stamp: f64,
        load: f64,
    },
    /// An `Ended` comes after all of its attempt's log.
    Report(Report),
    Log {
        attempt: AttemptId,
        pieces: Vec<(Stream, Vec<u8>)>,
        /// Where in the host's pack the next pieces are to be sought.
        offset: u64,
    },
    Files(ToEngine),
}

/// Either end of the stream.
pub struct Wire {
    reader: BufReader<ChildStdout>,
    writer: ChildStdin,
    inbound: Vec<u8>,
    outbound: Vec<u8>,
    /// How much of `outbound` has left.
    written: usize,
    fault: Option<frame::Error>,
    /// The other end speaks [`ELDER`].
    pub is_elder: bool,
}

impl Wire {
    pub fn new(reader: BufReader<ChildStdout>, writer: ChildStdin) -> Wire {
        Wire { reader, writer, inbound: Vec::new(), outbound: Vec::new(), written: 0, fault: None, is_elder: false }
    }

    /// It leaves during [`Wire::exchange`], which fails if it could not be encoded.
    pub fn post(&mut self, message: &impl Serialize) {
        if let Err(error) = frame::encode(message, &mut self.outbound) {
            self.fault = Some(error);
        }
    }

    /// Writes what is posted until something arrives, which may be less than one message. Safe to cancel.
    pub async fn exchange<T: DeserializeOwned>(&mut self) -> io::Result<Vec<T>> {
        if let Some(fault) = self.fault.take() {
            return Err(io::Error::other(fault));
        }
        self.inbound.reserve(1 << 18);
        loop {
            tokio::select! {
                biased;
                count = self.writer.write(&self.outbound[self.written..]), if !self.outbound.is_empty() => {
                    // If the other end has gone, its last words are still to be read.
                    self.written += count.unwrap_or(self.outbound.len() - self.written);
                    if self.written * 2 >= self.outbound.len() {
                        self.outbound.drain(..std::mem::take(&mut self.written));
                    }
                }
                count = self.reader.read_buf(&mut self.inbound) => {
                    return match count? {
                        0 => Err(io::ErrorKind::UnexpectedEof.into()),
                        _ => frame::decode(&mut self.inbound).map_err(io::Error::other),
                    };
                }
            }
        }
    }
}
