//! What is different for a steward that is a Slurm job: it can be ended at any moment, and its node is then lost to us.

use std::fs::File;
use std::io::{self, Write};
use std::time::Duration;

use super::Steward;
use super::charges::{Charge, Fate};
use super::clocks::{Term, now};
use crate::facts::{AttemptId, Exit, Share};
use crate::protocol::pack::{self, Stream};
use crate::protocol::{Report, Request, frame};
use crate::resource::wire::FromSteward;
use crate::resource::{Grant, Papers, Ticket};

/// Seconds for which a new job waits for its engine, which looks at the queue twice as often.
const FIRST_PATIENCE: f64 = 60.0;
/// Seconds for which an end that Slurm's own signal could have caused is held back, to see whether we get it too.
const SUSPENSE: f64 = 0.2;
/// Seconds after a `SIGCONT`, which Slurm sends ahead of its `SIGTERM`, in which even a success is suspect.
const OMEN: f64 = 2.0;
/// Long enough for a file server to have shown the ticket.
const TICKET_PATIENCE: Duration = Duration::from_secs(5);
/// Seconds between looks at the ticket, while no engine is heard.
const TICKET_GLANCES: f64 = 1.0;

pub struct Tenancy {
    papers: Papers,
    pub share: Share,
    /// When Slurm will end the job.
    pub term: Term,
    began: f64,
    glanced_at: f64,
    pub continued_at: f64,
    pub is_evicted: bool,
    /// Each with the time until which it is held.
    held: Vec<(f64, Report)>,
}

impl Tenancy {
    /// Fails for a job that its sweep has given up.
    pub fn begin(papers: Papers) -> io::Result<Tenancy> {
        let began = now();
        let ticket: Ticket = loop {
            match papers.read() {
                Err(_) if now() - began < TICKET_PATIENCE.as_secs_f64() => std::thread::sleep(TICKET_PATIENCE / 20),
                Err(error) => {
                    return Err(io::Error::other(format!("cannot read {}: {error}", papers.ticket().display())));
                }
                Ok(ticket) => break ticket,
            }
        };
        // A site may give whole nodes, whatever was asked for.
        let grant = Grant::here();
        let mut share = grant.share(grant.cores, grant.gpus);
        share.cores = share.cores.min(ticket.most_cores.unwrap_or(u32::MAX));
        Ok(Tenancy {
            papers,
            share,
            term: Term { ends_at: began + ticket.allocation.seconds, seconds: ticket.allocation.seconds },
            began,
            glanced_at: began,
            continued_at: f64::NEG_INFINITY,
            is_evicted: false,
            held: Vec::new(),
        })
    }

    pub fn show_life(&self) -> io::Result<()> {
        File::create(self.papers.sign_of_life()).map(drop)
    }

    /// Slurm signals all of a job's processes at once, and a program may answer by failing, or even by exiting 0 with
    /// half of its work done. Gives the report unless it is held back.
    pub fn screen(&mut self, mut report: Report) -> Option<Report> {
        let Report::Ended { exit, .. } = &mut report else { return Some(report) };
        let is_suspect = match exit {
            Exit::Saved => false,
            _ if self.is_evicted => {
                *exit = Exit::LinkLost;
                false
            }
            Exit::Code(0) => now() - self.continued_at < OMEN,
            Exit::Code(_) | Exit::Signal(_) | Exit::MissingOutput(_) => true,
            _ => false,
        };
        if !is_suspect {
            return Some(report);
        }
        self.held.push((now() + SUSPENSE, report));
        None
    }

    fn is_revoked(&mut self, now: f64) -> bool {
        if now - self.glanced_at < TICKET_GLANCES {
            return false;
        }
        self.glanced_at = now;
        self.papers.are_revoked()
    }

    pub fn holds(&self, attempt: AttemptId) -> bool {
        self.held.iter().any(|(_, report)| report.attempt() == Some(attempt))
    }
}

impl Steward {
    /// Slurm is ending the job. All that is still to be told goes through the sweep folder.
    pub(super) fn be_evicted(&mut self) {
        let Some(tenancy) = &mut self.tenancy else { return };
        tenancy.is_evicted = true;
        let held = std::mem::take(&mut tenancy.held);
        let screened: Vec<Report> = held.into_iter().filter_map(|(_, report)| tenancy.screen(report)).collect();
        self.hang_up();
        screened.into_iter().for_each(|report| self.report(report));
        self.crew.shut_down();
        self.crew.flush();
    }

    /// To be called after every event. A job with nothing to do and no engine gives itself back.
    pub(super) fn mind_tenancy(&mut self) {
        let now = now();
        let (is_alone, Some(tenancy)) = (self.is_alone(now), &mut self.tenancy) else { return };
        let cleared: Vec<_> = tenancy.held.extract_if(.., |(until, _)| *until <= now).collect();
        let (is_evicted, is_new) = (tenancy.is_evicted, self.depot.is_none() && now - tenancy.began < FIRST_PATIENCE);
        let is_revoked = is_alone && tenancy.is_revoked(now);
        cleared.into_iter().for_each(|(_, report)| self.report(report));
        if is_revoked {
            return self.stand_down();
        }
        if is_alone {
            self.bequeath();
        }
        if self.session.is_none() && self.charges.unended(|_| true).is_empty() {
            self.is_dismissed |= is_evicted || (!is_new && self.lease.is_abandoned(now, false));
        }
    }

    /// The sweep has given this job's tasks to others, as it does when Slurm has lost touch with the node.
    fn stand_down(&mut self) {
        for (&attempt, charge) in &mut self.charges.0 {
            charge.fate = Fate::Disowned;
            self.crew.send(charge.agent, &Request::Stop(attempt));
        }
        self.is_dismissed = true;
    }

    /// Writes the ends that no engine has acknowledged to the sweep folder, each as soon as it can, so that even the
    /// node's failure loses none.
    pub(super) fn bequeath(&mut self) {
        let Some(tenancy) = &self.tenancy else { return };
        let is_due = |charge: &Charge| charge.end.is_some() && !charge.is_bequeathed && charge.fate != Fate::Disowned;
        let mut due = self.charges.0.iter_mut().filter(|(_, charge)| is_due(charge)).peekable();
        if due.peek().is_none() {
            return;
        }
        let (path, quarters) = (tenancy.papers.bequest(), &self.quarters);
        let mut write = || {
            let mut file = File::options().append(true).create(true).open(&path)?;
            for (&attempt, charge) in &mut due {
                charge.is_bequeathed = true;
                let start = file.metadata()?.len();
                let written = write_charge(&mut file, attempt, charge, &quarters.pack(charge.agent));
                // Half a message would hide all that follow it.
                written.inspect_err(|_| drop(file.set_len(start)))?;
            }
            file.sync_data()
        };
        if let Err(error) = write() {
            due.for_each(|(_, charge)| charge.is_bequeathed = true);
            eprintln!("results are being lost: cannot write {}: {error}", path.display());
        }
    }
}

/// A log goes chunk by chunk, so that the engine can skip exactly what it has had already.
fn write_charge(file: &mut File, attempt: AttemptId, charge: &Charge, pack: &std::path::Path) -> io::Result<()> {
    let mut writer = io::BufWriter::new(file);
    let mut write = |message: FromSteward| {
        let mut bytes = Vec::new();
        frame::encode(&message, &mut bytes).map_err(io::Error::other)?;
        writer.write_all(&bytes)
    };
    charge.story.iter().try_for_each(|report| write(FromSteward::Report(report.clone())))?;
    if let Some(Report::Ended { log, .. }) = &charge.end {
        let mut offset = log.start;
        while offset < log.end {
            let mut pieces = Vec::new();
            let take_one = |stream: Stream, data: &[u8]| {
                pieces.push((stream, data.to_vec()));
                Ok(false)
            };
            // A pack that cannot be read costs the log, and not the result.
            offset = pack::visit(pack, attempt, &Stream::BOTH, offset..log.end, take_one).unwrap_or(log.end);
            if pieces.is_empty() {
                break;
            }
            write(FromSteward::Log { attempt, pieces, offset })?;
        }
    }
    charge.end.iter().try_for_each(|end| write(FromSteward::Report(end.clone())))?;
    writer.flush()
}
