//! The thread that reads the run's mailbox. It does what is slow, so that the event loop has only to decide.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::resource::{self, Pool};
use crate::spec::Change;
use crate::store::{Answer, Letter, Mailbox};

const LOOK_EVERY: Duration = Duration::from_millis(200);

pub enum Wish {
    /// With the pools that each change adds. No change at all asks for the policy in force.
    Set(Vec<(Change, Vec<Pool>)>),
    Stop,
}

pub type Call = (Wish, mpsc::Sender<Answer>);

pub struct Switchboard {
    pub calls: UnboundedReceiver<Call>,
    open: mpsc::Sender<()>,
    thread: JoinHandle<()>,
}

impl Switchboard {
    pub fn start(mailbox: Option<Mailbox>, wants_gpus: bool) -> Switchboard {
        let ((to_engine, calls), (open, closing)) = (unbounded_channel(), mpsc::channel());
        let pass_on = move |letter| {
            let (reply, answer) = mpsc::channel();
            let _ = to_engine.send((understand(letter, wants_gpus)?, reply));
            answer.recv().unwrap_or_else(|_| Err("the run is ending".into()))
        };
        let thread = thread::spawn(move || {
            while let Some(mailbox) = &mailbox
                && closing.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout)
            {
                mailbox.serve(&pass_on);
            }
        });
        Switchboard { calls, open, thread }
    }

    /// Returns when the last answer has been left.
    pub fn close(self) {
        drop((self.calls, self.open));
        let _ = self.thread.join();
    }
}

fn understand(letter: Letter, wants_gpus: bool) -> Result<Wish, String> {
    let Letter::Set(arguments) = letter else { return Ok(Wish::Stop) };
    let read = |argument: &String| {
        let change = Change::read(argument).map_err(|error| error.to_string())?;
        let Change::Add(specs) = &change else { return Ok((change, Vec::new())) };
        let pools = resource::pools(Some(specs), None, wants_gpus).map_err(|error| error.to_string())?;
        Ok((change, pools))
    };
    arguments.iter().map(read).collect::<Result<_, _>>().map(Wish::Set)
}
