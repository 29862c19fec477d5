//! `sweepstake logs`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};

use super::pick::Pick;
use super::target::Target;
use crate::facts::{AttemptId, Task};
use crate::protocol::pack::Stream;
use crate::report::console::say;
use crate::store::{Attempt, Record, Selection, Sweep, Tenancy};
use crate::words::printable;

const FOLLOW_EVERY: Duration = Duration::from_millis(200);

/// Print what tasks wrote: the winner's output, or else the latest attempt's, after that of the attempts
/// whose checkpoints it went on from.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    pick: Pick,
    /// Their stderr, not their stdout.
    #[arg(long)]
    stderr: bool,
    /// Go on printing while they run.
    #[arg(short, long)]
    follow: bool,
}

struct Printer<W> {
    out: W,
    stream: Stream,
    /// Where several tasks are printed, each is announced on stderr.
    is_headed: bool,
    heading: Option<String>,
    last: Option<AttemptId>,
    /// Whether the text so far ends within a line.
    is_in_line: bool,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let mut sweep = self.target.read()?.open()?;
        let selection = self.pick.selection(&sweep)?;
        let picked: u64 = sweep.space.step_ids().map(|step| selection.count(&sweep.space, step)).sum();
        let mut printer = Printer {
            out: super::stdout(),
            stream: if self.stderr { Stream::Stderr } else { Stream::Stdout },
            is_headed: picked > 1 || self.pick.is_by_status(),
            heading: None,
            last: None,
            is_in_line: false,
        };
        let tasks: Vec<Task> = sweep.known().map(|(task, _)| task).filter(|&task| selection.holds(task)).collect();
        let mut running = BTreeMap::new();
        for task in tasks {
            let Some(attempt) = sweep.deciding(task)? else { continue };
            for earlier in sweep.forerunners(&attempt)? {
                printer.print(&sweep, task, &earlier, 0)?;
            }
            let offset = printer.print(&sweep, task, &attempt, 0)?;
            if sweep.outcome(&attempt).is_none() {
                running.insert(attempt.start.attempt, (task, attempt, offset));
            }
        }
        if self.follow {
            follow(&mut sweep, &selection, picked, running, &mut printer)?;
        }
        printer.out.flush()?;
        if printer.last.is_none() {
            let other = if self.stderr { "" } else { "; --stderr shows the other stream" };
            say(if picked == 0 { "no task has failed".into() } else { format!("nothing was printed{other}") });
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Until the run ends, or every picked task is done.
fn follow(
    sweep: &mut Sweep,
    selection: &Selection,
    picked: u64,
    mut running: BTreeMap<AttemptId, (Task, Attempt, u64)>,
    printer: &mut Printer<impl Write>,
) -> Result<()> {
    let Some(run) = sweep.ledger.live() else { return Ok(()) };
    let is_done = |&(task, status): &(Task, _)| selection.holds(task) && status == crate::store::Status::Done;
    let mut left = picked - sweep.known().filter(is_done).count() as u64;
    while left > 0 {
        printer.out.flush()?;
        std::thread::sleep(FOLLOW_EVERY);
        let is_over = !Tenancy::of(&sweep.folder, run)?.is_running();
        for record in sweep.ledger.news()? {
            let (start, end) = match record {
                Record::Started(start) => (start, None),
                Record::Ended(start, end) => (start, Some(end)),
                _ => continue,
            };
            let task = start.place;
            if !(sweep.space.holds(task, start.id) && selection.holds(task)) {
                continue;
            }
            let offset = running.remove(&start.attempt).map_or(0, |(_, _, offset)| offset);
            let attempt = sweep.ledger.attempt_of(run, start, end);
            let offset = printer.print(sweep, task, &attempt, offset)?;
            match &attempt.end {
                None => drop(running.insert(attempt.start.attempt, (task, attempt, offset))),
                Some(end) => left = left.saturating_sub((end.outcome == crate::facts::Outcome::Won).into()),
            }
        }
        for (task, attempt, offset) in running.values_mut() {
            *offset = printer.print(sweep, *task, attempt, *offset)?;
        }
        if is_over {
            break;
        }
    }
    Ok(())
}

impl<W: Write> Printer<W> {
    /// Gives the offset to go on from.
    fn print(&mut self, sweep: &Sweep, task: Task, attempt: &Attempt, from: u64) -> Result<u64> {
        let is_new = self.last != Some(attempt.start.attempt)
            && (self.last.is_none() || self.last != attempt.earlier.map(|earlier| earlier.attempt));
        self.heading = is_new.then(|| format!("==> {} <==", printable(&sweep.space.label(task))));
        let offset = attempt.copy_log(&sweep.folder, self.stream, from, self);
        if self.heading.take().is_none() {
            self.last = Some(attempt.start.attempt);
        }
        offset.with_context(|| format!("cannot print the log of {}", sweep.space.label(task)))
    }
}

/// The heading waits for the first byte, so silent tasks get none.
impl<W: Write> Write for Printer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(&last) = bytes.last() else { return Ok(0) };
        if let Some(heading) = self.heading.take().filter(|_| self.is_headed) {
            self.out.flush()?;
            say(format!("{}{heading}", if self.is_in_line && io::stdout().is_terminal() { "\n" } else { "" }));
        }
        self.is_in_line = last != b'\n';
        self.out.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
