//! The task behind one slot: it submits a pilot when the scheduler wants one, and sees it to its end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{sleep, sleep_until, timeout};

use super::cluster::MOST_FAILURES;
use super::pilot::{Ending, Pilot};
use super::watch::Urgency;
use super::{Cluster, Papers, Refusal, Slot, Ticket, command};
use crate::facts::{Allocation, AttemptId, ResourceId};
use crate::protocol::{Report, Request, Settings};
use crate::resource::remote::Order;
use crate::resource::{Arrival, Inbox, Tenure};

/// The engine journals an end as soon as it hears of it, unless its disk has failed.
const JOURNAL_PATIENCE: Duration = Duration::from_secs(10);
/// Time for a job that Slurm has written off to miss its ticket, and end its attempts.
const STANDING_DOWN: Duration = Duration::from_secs(6);

pub struct Berth {
    pub(super) id: ResourceId,
    pub(super) slot: Slot,
    pub(super) cluster: Arc<Cluster>,
    pub(super) settings: Settings,
    pub(super) sweep_id: u64,
    pub(super) orders: UnboundedReceiver<Vec<Order>>,
    pub(super) inbox: Inbox,
    /// A job that is wanted and not yet submitted.
    pub(super) wanted: Option<Allocation>,
    pub(super) is_released: bool,
    pub(super) is_halting: bool,
    pub(super) is_closing: bool,
}

impl Berth {
    pub(in crate::resource) async fn keep(
        (id, slot, settings): (ResourceId, Slot, Settings),
        (cluster, tenure): (Arc<Cluster>, Tenure),
        orders: UnboundedReceiver<Vec<Order>>,
        inbox: Inbox,
    ) {
        let (wanted, is_released, is_halting, is_closing) = Default::default();
        let Tenure { sweep_id, outstanding, pilot, .. } = tenure;
        let mut berth =
            Berth { id, slot, cluster, settings, sweep_id, orders, inbox, wanted, is_released, is_halting, is_closing };
        if let Some((papers, ticket)) = pilot {
            berth.serve(papers, ticket.allocation, Some(outstanding)).await;
        }
        while !berth.is_closing {
            match berth.wanted.take() {
                Some(allocation) => {
                    let seconds =
                        berth.cluster.lower_limit(&berth.slot.queue.name, f64::INFINITY).min(allocation.seconds);
                    let allocation = berth.slot.queue.request(Allocation { seconds, ..allocation });
                    berth.serve(Papers::new(&berth.settings.sweep_folder), allocation, None).await;
                }
                None => drop(berth.next_orders().await),
            }
        }
    }

    /// Takes note of the orders that concern the slot, and gives those that are for a link. Safe to cancel.
    pub(super) async fn next_orders(&mut self) -> Vec<Order> {
        let orders = self.orders.recv().await.unwrap_or_else(|| vec![Order::Close]);
        for order in &orders {
            match order {
                Order::Acquire(allocation) => (self.wanted, self.is_released) = (Some(*allocation), false),
                Order::Release => self.is_released = true,
                Order::Request(Request::Shutdown) => self.is_halting = true,
                Order::Close => self.is_closing = true,
                _ => {}
            }
        }
        orders
    }

    pub(super) async fn tell(&self, arrival: Arrival) {
        let _ = self.inbox.send((self.id, arrival)).await;
    }

    pub(super) async fn warn(&self, words: String) {
        let warning = format!("resource {}: {words}", self.slot.queue.name);
        self.tell(Arrival::Reports(vec![Report::Trouble(warning)])).await;
    }

    /// `adopted` holds the attempts of a job that an earlier run submitted.
    async fn serve(&mut self, papers: Papers, allocation: Allocation, adopted: Option<Vec<AttemptId>>) {
        let mut pilot = Pilot::new(self, papers, allocation, adopted);
        let ending = pilot.follow(self).await;
        let verdict = self.judge(&pilot, &ending);
        let is_gone = match ending {
            Ending::Gone(_) | Ending::Refused(_) | Ending::Barred => true,
            Ending::Dismissed | Ending::Hopeless(_) | Ending::TooLong(_) => {
                pilot.link.bid_farewell().await;
                !pilot.may_exist || self.cluster.cancel(&pilot.papers, pilot.id.as_deref()).await
            }
        };
        if self.cluster.allows_at(&self.slot.queue.name).is_none() {
            let why = verdict.as_ref().map(|why| format!("its jobs have failed {MOST_FAILURES} times in a row: {why}"));
            self.tell(Arrival::Barred(why)).await;
        }
        // What the job left is needed until the journal has it, and for as long as an attempt's end is unknown.
        let is_settled = matches!(ending, Ending::Gone(_)) || !pilot.link.flights.any_in_the_air();
        let journalled = async {
            while pilot.link.flights.any_landed() && !self.is_closing {
                self.next_orders().await.into_iter().for_each(|order| pilot.link.obey(order));
            }
        };
        let _ = timeout(JOURNAL_PATIENCE, journalled).await;
        if is_gone && is_settled && !pilot.link.flights.any_landed() {
            pilot.papers.discard();
        }
        if let Ending::TooLong(shorter) = ending {
            self.cluster.lower_limit(&self.slot.queue.name, shorter);
            self.wanted = Some(allocation);
            return;
        }
        // A node that has only lost its `slurmd`, or its way to the controller, runs on.
        let may_run_on = pilot.cut_off > 0 && matches!(&ending, Ending::Gone(state) if state == "NODE_FAIL");
        drop(pilot);
        if may_run_on && self.settings.steps.iter().any(|step| !step.pure) {
            sleep(STANDING_DOWN).await;
        }
        self.tell(Arrival::Vacated(verdict)).await;
    }

    /// Keeps the entry's record, and gives what the user should know of how the job ended.
    fn judge(&self, pilot: &Pilot, ending: &Ending) -> Option<String> {
        let job = pilot.id.as_ref().map_or("a job".into(), |id| format!("job {id}"));
        let (words, has_failed) = match ending {
            Ending::Dismissed | Ending::Barred | Ending::TooLong(_) => (None, false),
            Ending::Refused(why) => (Some(why.clone()), true),
            Ending::Hopeless(why) => (Some(format!("{job} was given up: {why}")), true),
            Ending::Gone(_) if pilot.given_up.is_some() => (pilot.given_up.clone().flatten(), !pilot.has_served),
            Ending::Gone(state) => {
                let state = state.as_str();
                let is_fate = ["TIMEOUT", "PREEMPTED", "NODE_FAIL"].contains(&state);
                let has_failed = !(is_fate || pilot.has_served || pilot.is_adopted);
                let said = match pilot.papers.last_words() {
                    None if state == "FAILED" => ": it left no output; do the nodes see the sweep folder?".into(),
                    Some(words) if !words.is_empty() && !is_fate => format!(": {words}"),
                    _ => String::new(),
                };
                let state = if state.is_empty() { String::new() } else { format!(" as {state}") };
                let is_news = has_failed || pilot.cut_off > 0;
                (is_news.then(|| format!("{job} ended{state}{said}")), has_failed)
            }
        };
        if has_failed {
            self.cluster.note_failure(&self.slot.queue.name, pilot.submitted_at);
        } else if pilot.has_served {
            self.cluster.note_success(&self.slot.queue.name);
        }
        words
    }

    /// Waits its turn, and runs `sbatch` unless the job is no longer wanted by then. Gives the job's id.
    pub(super) async fn submit(&mut self, pilot: &mut Pilot) -> Result<Result<String, Refusal>, Ending> {
        let (cluster, queue) = (self.cluster.clone(), self.slot.queue.clone());
        let turn = async {
            let turn = cluster.turn.lock().await;
            sleep_until(cluster.allows_at(&queue.name)?.into()).await;
            Some(turn)
        };
        tokio::pin!(turn);
        let _turn = loop {
            if self.is_released || self.is_halting || self.is_closing {
                return Err(Ending::Dismissed);
            }
            tokio::select! {
                biased;
                _ = self.next_orders() => {}
                turn = &mut turn => break turn.ok_or(Ending::Barred)?,
            }
        };
        let (allocation, papers) = (pilot.allocation, &pilot.papers);
        let ticket = Ticket {
            sweep: self.sweep_id,
            entry: queue.name.clone(),
            index: self.slot.index,
            allocation,
            most_cores: queue.cores,
            partition: Some(queue.partition.clone()),
            scratch: queue.spec.scratch.clone(),
            agent: queue.spec.agent.clone(),
        };
        let unwritable = |error| Ending::Refused(format!("cannot write {}: {error}", papers.ticket().display()));
        papers.issue(&ticket).map_err(unwritable)?;
        (pilot.may_exist, pilot.submitted_at) = (true, Instant::now());
        let mut words = [&["sbatch".into(), "--parsable".into()], &papers.sbatch_options()[..]].concat();
        words.extend(cluster.is_federated().await.then(|| format!("--clusters={}", Cluster::name())));
        let printed = command::run(&words, &queue.script(allocation, Some((papers, &self.settings.folder)))).await;
        Ok(printed.and_then(|printed| {
            cluster.look(Urgency::Soon);
            // A site's wrapper may print more, and a federation adds the cluster's name.
            let id = printed.lines().rev().find_map(|line| line.split(';').next()?.trim().parse::<u64>().ok());
            id.map(|id| id.to_string()).ok_or_else(|| Refusal::Said(format!("unexpected message: {}", printed.trim())))
        }))
    }
}
