//! Carries attempts' output from pipes to the pack.
//!
//! The agent keeps both ends of each pipe, so it never waits for one to close: an attempt is over when its processes
//! are, whoever else holds the pipe. That also lets a run of quick attempts use the same few pipes again and again.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, mem, thread};

use rustc_hash::FxHashMap;
use rustix::event::epoll;
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::pipe::{PipeFlags, pipe_with};

use super::outbox::Outbox;
use super::transcript::Transcript;
use super::{Step, lock};
use crate::facts::AttemptId;
use crate::protocol::pack::{self, Stream};

/// What a pipe holds unless its user enlarges it.
const PIPE_SIZE: usize = 64 << 10;
/// Enough to empty the largest pipe that a user may ask for.
const LAST_READS: usize = 17;
const MOST_SPARE: usize = 64;

pub struct Capture {
    readiness: OwnedFd,
    channels: Mutex<Channels>,
    path: PathBuf,
    pack: Mutex<pack::Writer>,
    /// The pack's end, readable without waiting for a write.
    end: AtomicU64,
}

#[derive(Default)]
struct Channels {
    by_number: FxHashMap<u64, Arc<Channel>>,
    spare: Vec<Arc<Channel>>,
    made: u64,
}

/// The two pipes of one attempt, and what has come through them.
pub struct Channel {
    number: u64,
    readers: [OwnedFd; 2],
    writers: [OwnedFd; 2],
    pub transcript: Mutex<Transcript>,
}

impl Channel {
    pub fn writers(&self) -> [BorrowedFd<'_>; 2] {
        self.writers.each_ref().map(AsFd::as_fd)
    }

    /// Writes to the stderr of an attempt that has no process to do so.
    pub fn remark(&self, text: &str) {
        let _ = rustix::io::write(&self.writers[1], &text.as_bytes()[..text.len().min(libc::PIPE_BUF)]);
    }
}

impl Capture {
    pub fn new(path: PathBuf) -> io::Result<Capture> {
        let pack = pack::Writer::new(path.clone());
        let (readiness, end) = (epoll::create(epoll::CreateFlags::CLOEXEC)?, AtomicU64::new(pack.end()));
        Ok(Capture { readiness, channels: Mutex::default(), path, pack: Mutex::new(pack), end })
    }

    pub fn end(&self) -> u64 {
        self.end.load(Relaxed)
    }

    pub fn open(&self, attempt: AttemptId, step: &'static Step) -> io::Result<Arc<Channel>> {
        let spare = lock(&self.channels).spare.pop();
        let channel = spare.map_or_else(|| self.make_channel(), Ok)?;
        *lock(&channel.transcript) = Transcript::new(attempt, step);
        Ok(channel)
    }

    fn make_channel(&self) -> io::Result<Arc<Channel>> {
        let (stdout, stderr) = (pipe_with(PipeFlags::CLOEXEC)?, pipe_with(PipeFlags::CLOEXEC)?);
        let (readers, writers) = ([stdout.0, stderr.0], [stdout.1, stderr.1]);
        let mut channels = lock(&self.channels);
        channels.made += 1;
        let number = channels.made;
        for (index, reader) in (0..).zip(&readers) {
            fcntl_setfl(reader, OFlags::NONBLOCK)?;
            epoll::add(&self.readiness, reader, epoll::EventData::new_u64(2 * number + index), epoll::EventFlags::IN)?;
        }
        let channel = Arc::new(Channel { number, readers, writers, transcript: Mutex::default() });
        channels.by_number.insert(number, channel.clone());
        Ok(channel)
    }

    /// Takes in what is left in the pipes of an attempt whose processes are gone.
    pub fn close(&self, channel: &Arc<Channel>, reusable: bool, outbox: &Outbox) -> Transcript {
        let mut transcript = lock(&channel.transcript);
        for (index, reader) in channel.readers.iter().enumerate() {
            for _ in 0..LAST_READS {
                if self.carry(reader, Stream::BOTH[index], &mut transcript, outbox) == 0 {
                    break;
                }
            }
        }
        let whole = mem::take(&mut *transcript);
        drop(transcript);
        // The attempt may have made its output non-blocking, which the next must not inherit.
        let reusable = reusable && channel.writers.iter().all(|writer| fcntl_setfl(writer, OFlags::empty()).is_ok());
        let mut channels = lock(&self.channels);
        if reusable && channels.spare.len() < MOST_SPARE {
            channels.spare.push(channel.clone());
        } else {
            channels.by_number.remove(&channel.number);
            drop(channels);
            for reader in &channel.readers {
                let _ = epoll::delete(&self.readiness, reader);
            }
        }
        whole
    }

    /// The pump thread's whole life.
    pub fn pump(&self, outbox: &Outbox) {
        let mut events = [MaybeUninit::uninit(); 256];
        loop {
            let Ok((ready, _)) = epoll::wait(&self.readiness, &mut events, None) else { continue };
            let mut most = 0;
            for event in ready {
                let (number, index) = (event.data.u64() / 2, event.data.u64() as usize % 2);
                let Some(channel) = lock(&self.channels).by_number.get(&number).cloned() else { continue };
                let transcript = &mut lock(&channel.transcript);
                most = most.max(self.carry(&channel.readers[index], Stream::BOTH[index], transcript, outbox));
            }
            // While output only trickles, a pause turns a wake-up and a chunk for every line into one for many.
            if most < PIPE_SIZE / 32 {
                thread::sleep(Duration::from_millis(2));
            }
        }
    }

    /// Moves one read's worth, and returns how much that was.
    fn carry(&self, reader: &OwnedFd, stream: Stream, transcript: &mut Transcript, outbox: &Outbox) -> usize {
        let mut buffer = [MaybeUninit::uninit(); PIPE_SIZE];
        let Ok((data, _)) = rustix::io::read(reader, &mut buffer) else { return 0 };
        let Some(attempt) = transcript.attempt() else { return data.len() };
        transcript.hear(stream, data);
        let mut pack = lock(&self.pack);
        match pack.append(attempt, stream, data) {
            Ok(place) => {
                self.end.store(place.end, Relaxed);
                transcript.log = if transcript.log.is_empty() { place } else { transcript.log.start..place.end };
            }
            Err(error) => {
                transcript.has_gap |= stream == Stream::Stdout;
                outbox.complain(format!("logs are being lost: cannot write {}: {error}", self.path.display()))
            }
        }
        data.len()
    }
}
