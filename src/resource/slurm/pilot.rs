//! One pilot job, from its submission until Slurm has ended it or it is no longer wanted.

use std::time::{Duration, Instant};

use tokio::time::sleep_until;

use super::listing::{Job, Listing, Phase};
use super::watch::Urgency;
use super::{Berth, Papers, Refusal, command, queue};
use crate::facts::{Allocation, AttemptId};
use crate::protocol::Report;
use crate::resource::Arrival;
use crate::resource::remote::Link;

/// The first and the longest wait for a job to show in the queue after `sbatch` has failed, before trying again.
const DOUBT: (Duration, Duration) = (Duration::from_millis(1500), Duration::from_secs(300));
/// For how long an idle job may be out of reach before it is cancelled. One that has attempts finishes them by itself.
const UNREACHED: Duration = Duration::from_secs(60);
/// The user is told of a job that has been out of reach for this long.
const WORRYING: Duration = Duration::from_secs(15);
/// The shortest and longest pauses between looks for the job's sign of life.
const GLANCES: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(2));

pub enum Ending {
    /// Nothing of it runs any more, says Slurm. With the state in which it ended, unless Slurm has forgotten it.
    Gone(String),
    Dismissed,
    Hopeless(String),
    /// A QOS or an association allows it less time. With the seconds to try next.
    TooLong(f64),
    Refused(String),
    Barred,
}

pub struct Pilot {
    pub papers: Papers,
    pub allocation: Allocation,
    pub link: Link,
    pub id: Option<String>,
    pub submitted_at: Instant,
    pub may_exist: bool,
    pub is_adopted: bool,
    /// An attempt has run to its end there.
    pub has_served: bool,
    /// How many attempts ended with the job.
    pub cut_off: usize,
    /// It has been cancelled while it had attempts, with the reason if that was not the scheduler's wish.
    pub given_up: Option<Option<String>>,
    /// As it was last seen running.
    running: Option<Job>,
    is_up: bool,
    /// Since when it has been running and out of reach, and the link's last complaint.
    unreached: Option<(Instant, String)>,
    has_warned: bool,
    has_shown_life: bool,
    /// A look from before this cannot show that the job does not exist.
    known_from: Option<Instant>,
    doubt: Duration,
}

impl Pilot {
    pub fn new(berth: &Berth, papers: Papers, allocation: Allocation, adopted: Option<Vec<AttemptId>>) -> Pilot {
        let (queue, outstanding) = (&berth.slot.queue, adopted.as_deref().unwrap_or_default());
        let link = Link::for_pilot(berth.settings.clone(), queue.want_gpus, outstanding);
        Pilot {
            papers,
            allocation,
            link,
            id: None,
            submitted_at: Instant::now(),
            may_exist: adopted.is_some(),
            is_adopted: adopted.is_some(),
            has_served: false,
            cut_off: 0,
            given_up: None,
            running: None,
            is_up: false,
            unreached: None,
            has_warned: false,
            has_shown_life: false,
            known_from: None,
            doubt: DOUBT.0,
        }
    }

    pub async fn follow(&mut self, berth: &mut Berth) -> Ending {
        let mut looks = berth.cluster.looks.clone();
        let mut outcome = if self.is_adopted {
            looks.mark_changed();
            berth.cluster.look(Urgency::Soon);
            Ok(())
        } else {
            berth.tell(Arrival::Queued { job: None, allocation: self.allocation }).await;
            self.submit(berth).await
        };
        loop {
            self.pass_on(berth).await;
            if let Err(ending) = outcome.and(self.review(berth).await) {
                return ending;
            }
            let is_waiting = self.running.is_none() && !self.has_shown_life;
            let glance_at = Instant::now() + (self.submitted_at.elapsed() / 20).clamp(GLANCES.0, GLANCES.1);
            outcome = tokio::select! {
                orders = berth.next_orders() => {
                    orders.into_iter().for_each(|order| self.link.obey(order));
                    Ok(())
                }
                () = self.link.wait(), if self.running.is_some() || berth.is_closing => Ok(()),
                Ok(()) = looks.changed() => {
                    let look = looks.borrow_and_update().clone();
                    match look {
                        Some(Ok(listing)) => self.consider(&listing, berth).await,
                        Some(Err(Refusal::Missing(_))) if berth.slot.is_retired => self.collect(None, true),
                        Some(Err(refusal)) => {
                            // `srun` needs the controller too.
                            self.excuse_silence();
                            berth.warn(format!("cannot see the queue, and will try again: {refusal}")).await;
                            if self.running.is_none() && self.link.flights.any_in_the_air() {
                                berth.tell(Arrival::Silent(refusal.to_string())).await;
                            }
                            Ok(())
                        }
                        None => Ok(()),
                    }
                }
                () = sleep_until(glance_at.into()), if is_waiting => {
                    self.papers.refresh();
                    self.has_shown_life = self.papers.sign_of_life().exists();
                    if self.has_shown_life {
                        berth.cluster.look(Urgency::Now);
                    }
                    Ok(())
                }
            };
        }
    }

    async fn submit(&mut self, berth: &mut Berth) -> Result<(), Ending> {
        match berth.submit(self).await? {
            Ok(id) => (self.id, self.known_from) = (Some(id), Some(Instant::now())),
            // The controller may have taken the job all the same, which only a look can tell.
            Err(refusal) if refusal.is_passing() => {
                berth.warn(format!("a job could not be submitted, and will be tried again: {refusal}")).await;
                if self.doubt == DOUBT.0 {
                    berth.cluster.look(Urgency::Soon);
                }
                (self.known_from, self.doubt) = (Some(Instant::now() + self.doubt), (2 * self.doubt).min(DOUBT.1));
            }
            Err(refusal) => return Err(Ending::Refused(format!("Slurm refused a job: {refusal}"))),
        }
        Ok(())
    }

    /// Acts on what a look at the queue shows of the job.
    async fn consider(&mut self, listing: &Listing, berth: &mut Berth) -> Result<(), Ending> {
        let namesakes = listing.ours.get(&self.papers.name).map_or(&[][..], Vec::as_slice);
        let Some(job) = namesakes.iter().max_by_key(|job| (job.phase, Some(&job.id) == self.id.as_ref())) else {
            return match self.known_from {
                Some(moment) if listing.asked_at < moment => Ok(()),
                _ if self.id.is_none() && !self.is_adopted => self.submit(berth).await,
                _ => self.collect(None, true),
            };
        };
        let doubles = namesakes.iter().filter(|other| other.id != job.id && other.phase > Phase::Ending);
        let doubles: Vec<String> = doubles.map(|other| other.id.clone()).collect();
        if !doubles.is_empty() {
            // The next look finds any that this fails to end.
            let _ = berth.cluster.cancel_ids(doubles).await;
        }
        self.id = Some(job.id.clone());
        if self.given_up.is_some() && job.phase > Phase::Ending {
            // The controller may have been down at the first try.
            let _ = berth.cluster.cancel_ids(vec![job.id.clone()]).await;
        }
        match job.phase {
            Phase::Over => return self.collect(Some(job), true),
            Phase::Ending => return self.collect(Some(job), false),
            Phase::Waiting if job.is_hopeless() => {
                let is_ours_to_shorten = job.reason.contains("MaxWall") && berth.slot.queue.spec.time.is_none();
                if let Some(&shorter) =
                    queue::usual_limits(self.allocation.seconds).last().filter(|_| is_ours_to_shorten)
                {
                    let advice = "so they ask for less until one is let in; set `time` to that limit";
                    berth.warn(format!("its jobs are over a time limit ({}), {advice}", job.reason)).await;
                    return Err(Ending::TooLong(shorter));
                }
                return Err(Ending::Hopeless(format!("it would wait for ever, for the reason {}", job.reason)));
            }
            Phase::Waiting if self.running.is_some() || self.link.flights.any_in_the_air() => {
                self.give_up(Some("Slurm put it back in the queue".into()), berth).await;
            }
            Phase::Waiting => berth.tell(Arrival::Queued { job: self.id.clone(), allocation: self.allocation }).await,
            Phase::Suspended => self.excuse_silence(),
            Phase::Running => self.attend(job, berth).await,
        }
        Ok(())
    }

    fn excuse_silence(&mut self) {
        self.unreached.iter_mut().for_each(|(since, _)| *since = Instant::now());
    }

    async fn attend(&mut self, job: &Job, berth: &Berth) {
        if self.running.is_none() {
            let mut words = command::step(&job.id, Some(&job.node), &["--gres=none", "--chdir=/"]);
            words.extend(berth.slot.queue.agent_command(&berth.settings.folder, "join", &self.papers.ticket()));
            self.link.dial(words);
            self.unreached = Some((Instant::now(), "it gave no answer".into()));
        }
        // A suspension moves the end, and so can an administrator.
        if self.running.replace(job.clone()).is_none_or(|before| before.end != job.end)
            && let Some(closes_at) = job.closes_at
        {
            self.link.closes_at = Some(closes_at);
            berth.tell(Arrival::Closing(closes_at)).await;
        }
    }

    /// Takes what the job has left. While it is being ended, an attempt that it has not accounted for may be running.
    fn collect(&mut self, job: Option<&Job>, is_over: bool) -> Result<(), Ending> {
        self.papers.refresh();
        self.link.inherit(&self.papers.bequest());
        let is_accounted_for = self.has_served && !self.link.flights.any_in_the_air();
        if !is_over && !is_accounted_for {
            return Ok(());
        }
        self.cut_off += self.link.flights.running();
        Err(Ending::Gone(job.map_or("", Job::outcome).into()))
    }

    /// Slurm alone says when a job's attempts are gone, so a link that is down is merely silent.
    async fn pass_on(&mut self, berth: &Berth) {
        for arrival in self.link.take_arrivals() {
            let arrival = match arrival {
                Arrival::Silent(why) | Arrival::Down(why) => {
                    let since = self.unreached.take().map(|(since, _)| since);
                    self.unreached = Some((since.unwrap_or_else(Instant::now), why.clone()));
                    berth.cluster.look(Urgency::Now);
                    if !std::mem::take(&mut self.is_up) && !self.link.flights.any_in_the_air() {
                        continue;
                    }
                    Arrival::Silent(why)
                }
                Arrival::Up(site) => {
                    (self.is_up, self.unreached) = (true, None);
                    Arrival::Up(site)
                }
                Arrival::Reports(reports) => {
                    for report in &reports {
                        if let Report::Ended { exit, .. } = report {
                            let is_cut_off = *exit == crate::facts::Exit::LinkLost;
                            self.has_served |= !is_cut_off;
                            self.cut_off += usize::from(is_cut_off);
                        }
                    }
                    Arrival::Reports(reports)
                }
                // The other cores of the node are other jobs', and do not compete for ours.
                Arrival::Load(_) => continue,
                other => other,
            };
            berth.tell(arrival).await;
        }
    }

    /// Sees whether the job is still wanted, and still of use.
    async fn review(&mut self, berth: &Berth) -> Result<(), Ending> {
        let is_busy = self.link.flights.any_in_the_air();
        if self.link.is_over() || (!is_busy && (berth.is_released || berth.is_halting || berth.is_closing)) {
            return Err(Ending::Dismissed);
        }
        match self.unreached.as_ref().filter(|_| self.running.is_some()) {
            Some((since, why)) if !is_busy && since.elapsed() > UNREACHED => {
                return Err(Ending::Hopeless(format!("it cannot be reached with srun: {why}")));
            }
            _ if berth.is_released => self.give_up(None, berth).await,
            Some((since, why)) if since.elapsed() > WORRYING && !std::mem::replace(&mut self.has_warned, true) => {
                let job = self.id.as_deref().unwrap_or_default();
                let outlook = if is_busy { "; its tasks are left to finish, unless you `scancel` it" } else { "" };
                berth.warn(format!("job {job} is out of reach, though Slurm has not ended it: {why}{outlook}")).await;
            }
            _ => {}
        }
        Ok(())
    }

    /// Its tasks are free only once a look shows that the job has ended.
    async fn give_up(&mut self, why: Option<String>, berth: &Berth) {
        if self.given_up.is_none() {
            let id = self.id.as_deref();
            self.given_up = Some(why.map(|why| format!("job {} was given up: {why}", id.unwrap_or_default())));
            berth.cluster.cancel(&self.papers, id).await;
            berth.cluster.look(Urgency::Soon);
        }
    }
}
