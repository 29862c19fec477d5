//! What the pilots of one run share: the looks at the queue, their turns at `sbatch`, and their record of failures.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use tokio::sync::{OnceCell, mpsc, oneshot, watch};

use super::listing::{Phase, own_user};
use super::watch::{Look, Urgency};
use super::{Listing, Papers, Refusal, command};
use crate::facts::ResourceId;
use crate::host::lock;
use crate::resource::Inbox;

/// An entry gets no more pilots after they have failed this many times in a row.
pub const MOST_FAILURES: u32 = 3;

type Cancellation = (Vec<String>, oneshot::Sender<Result<(), Refusal>>);

pub struct Cluster {
    pub(super) looks: watch::Receiver<Look>,
    /// Held while `sbatch` runs, so that the controller gets one request at a time.
    pub(super) turn: tokio::sync::Mutex<()>,
    wishes: mpsc::UnboundedSender<Urgency>,
    cancellations: mpsc::UnboundedSender<Cancellation>,
    /// By entry: how many in a row, and when the last was.
    failures: Mutex<FxHashMap<String, (u32, Instant)>>,
    /// By entry: the most seconds that are still worth asking for.
    limits: Mutex<FxHashMap<String, f64>>,
    is_federated: OnceCell<bool>,
    troubles: Mutex<Vec<String>>,
}

impl Cluster {
    /// As the site's accounting calls it. It blocks the first time.
    pub fn find_name() -> Option<&'static str> {
        command::setting("ClusterName")
    }

    pub fn name() -> &'static str {
        Cluster::find_name().unwrap_or("slurm")
    }

    /// Must be called within a tokio runtime. The queue's news goes to `inbox`, as from the resource `id`.
    pub fn start(first: Option<Arc<Listing>>, id: ResourceId, inbox: Inbox) -> Arc<Cluster> {
        let (seen, looks) = watch::channel(first.map(Ok));
        let ((wishes, wished), (cancellations, to_cancel)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        tokio::spawn(super::watch::keep(wished, seen, id, inbox));
        tokio::spawn(cancel_in_batches(to_cancel));
        let (turn, failures, limits, is_federated, troubles) = Default::default();
        Arc::new(Cluster { looks, turn, wishes, cancellations, failures, limits, is_federated, troubles })
    }

    /// A federation would start a job on any of its clusters, where ours could neither see nor reach it.
    pub(super) async fn is_federated(&self) -> bool {
        let ask = || command::insist(&["scontrol", "show", "federation"], "");
        *self.is_federated.get_or_init(async || ask().await.is_ok_and(|shown| shown.contains("Federation:"))).await
    }

    /// Gives the entry's time limit, which is from now on no more than `seconds`.
    pub(super) fn lower_limit(&self, entry: &str, seconds: f64) -> f64 {
        *lock(&self.limits).entry(entry.into()).and_modify(|limit| *limit = limit.min(seconds)).or_insert(seconds)
    }

    pub(super) fn look(&self, urgency: Urgency) {
        let _ = self.wishes.send(urgency);
    }

    /// Ends the pilot's job, and says whether that is sure. `id` is from `sbatch` in this run: one that was written
    /// down earlier might be somebody else's by now.
    pub(super) async fn cancel(&self, papers: &Papers, id: Option<&str>) -> bool {
        let listed = self.looks.borrow().iter().flatten().find_map(|look| look.ours.get(&papers.name).cloned());
        let outcome = if id.is_none() && listed.is_none() {
            cancel_by_name(papers).await
        } else {
            let living = listed.into_iter().flatten().filter(|job| job.phase > Phase::Ending).map(|job| job.id);
            self.cancel_ids(living.filter(|other| Some(other.as_str()) != id).chain(id.map(String::from)).collect())
                .await
        };
        if let Err(refusal) = &outcome {
            let name = &papers.name;
            lock(&self.troubles)
                .push(format!("job {name} was not cancelled ({refusal}); `sweepstake stop` tries again"));
        }
        outcome.is_ok()
    }

    pub(super) async fn cancel_ids(&self, ids: Vec<String>) -> Result<(), Refusal> {
        let (reply, answer) = oneshot::channel();
        let _ = self.cancellations.send((ids, reply));
        answer.await.unwrap_or_else(|_| Err(Refusal::Said("the run has ended".into())))
    }

    /// Gives up the job of an earlier run that has no place in this one. Failing that, it gives itself back.
    pub async fn disown(papers: Papers) {
        if cancel_by_name(&papers).await.is_ok() {
            papers.discard();
        }
    }

    /// What the user has not heard of yet.
    pub fn troubles(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.troubles))
    }

    /// Pilots that were out together and fail together count once.
    pub(super) fn note_failure(&self, entry: &str, submitted_at: Instant) {
        let mut failures = lock(&self.failures);
        let (count, last) = failures.entry(entry.into()).or_insert((0, submitted_at));
        if submitted_at >= *last {
            (*count, *last) = (*count + 1, Instant::now());
        }
    }

    pub(super) fn note_success(&self, entry: &str) {
        lock(&self.failures).retain(|name, (count, _)| name != entry || *count >= MOST_FAILURES);
    }

    /// When the entry may next submit. `None` for never.
    pub(super) fn allows_at(&self, entry: &str) -> Option<Instant> {
        match lock(&self.failures).get(entry) {
            None => Some(Instant::now()),
            Some(&(count, last)) => (count < MOST_FAILURES).then(|| last + Duration::from_secs(count.into())),
        }
    }
}

async fn cancel_in_batches(mut requests: mpsc::UnboundedReceiver<Cancellation>) {
    while let Some(first) = requests.recv().await {
        tokio::time::sleep(Duration::from_millis(10)).await;
        let batch = [first].into_iter().chain(std::iter::from_fn(|| requests.try_recv().ok()));
        let (ids, replies): (Vec<_>, Vec<_>) = batch.unzip();
        // With no id at all, `scancel` would have nothing to tell ours from the user's other jobs.
        let outcome = if ids.iter().all(Vec::is_empty) { Ok(()) } else { scancel(ids.concat()).await };
        replies.into_iter().for_each(|reply| drop(reply.send(outcome.clone())));
    }
}

async fn cancel_by_name(papers: &Papers) -> Result<(), Refusal> {
    scancel(vec![format!("--user={}", own_user()), format!("--name={}", papers.name)]).await
}

/// `--quiet` lets a job that has ended by itself pass.
async fn scancel(arguments: Vec<String>) -> Result<(), Refusal> {
    let words = [vec!["scancel".into(), "--quiet".into()], arguments].concat();
    command::insist(&words, "").await.map(drop)
}
