//! What the attempts of a task that saves checkpoints have achieved together, and what is left for the next.

use std::sync::Arc;

use super::HeadStart;
use super::state::Work;
use crate::facts::*;

const MANY_SAVES: u32 = 128;

/// An order to save that is being carried out.
#[derive(Clone, Copy)]
pub struct Parting {
    pub attempt: AttemptId,
    pub reason: Pause,
    pub since: f64,
    pub next: Option<Destination>,
}

/// Where a task goes on once it has saved.
#[derive(Clone, Copy)]
pub struct Destination {
    pub resource: ResourceId,
    pub cores: u32,
    /// What is kept free for it there meanwhile.
    pub held: Share,
}

#[derive(Default)]
pub struct Journey {
    pub head: Option<HeadStart>,
    /// The seconds of work in that checkpoint, at slowness 1 on the fewest cores.
    pub done: f64,
    /// The same for the whole task, going by the best rate of its reported progress.
    pub whole: Option<f64>,
    pub parting: Option<Parting>,
    /// Where its last attempt ran.
    pub last: Option<ResourceId>,
    /// The resources that it has left for faster ones, and when.
    pub fled: Vec<(ResourceId, f64)>,
    /// Its saves in this run, and those of them that were made in order to move.
    pub saves: u32,
    pub moves: u32,
    /// As last measured, in seconds.
    pub save_takes: Option<f64>,
    pub restart_takes: Option<f64>,
    /// A save has cost it work, so it is asked again only where the work would be lost anyway.
    pub is_deaf: bool,
    /// When to look at it next, and its place among the tasks that want to move.
    pub visit: Option<f64>,
    pub restless: Option<f64>,
}

impl Journey {
    pub fn new(head: Option<HeadStart>) -> Journey {
        Journey { head, done: head.map_or(0.0, |head| head.seconds), ..Journey::default() }
    }

    /// The work that is left after the checkpoint, given a prediction for all of it.
    pub fn rest(&self, predicted: Option<&Arc<Work>>) -> Option<Arc<Work>> {
        let Some(head) = self.head else {
            return predicted.cloned().or(self.whole.map(|whole| Work::around(whole, 0.2)));
        };
        match (head.progress.map(f64::from).filter(|share| (0.02..1.0).contains(share)), self.whole) {
            (Some(share), Some(whole)) => Some(Work::around((1.0 - share) * whole, 0.15)),
            (Some(share), None) => Some(Work::around((1.0 - share) / share * self.done, 0.3)),
            (None, _) => predicted.map(|work| work.after(self.done)),
        }
    }

    /// The seconds between periodic saves. A program that starts over each time and shows no progress cannot be told
    /// from a long one, so after very many saves a stretch is now and then made longer.
    pub fn stretch(&self, every: f64) -> f64 {
        let is_unproven = self.head.is_some_and(|head| head.progress.is_none());
        let is_due = self.saves >= MANY_SAVES && self.saves.is_power_of_two();
        if is_unproven && is_due { every * f64::from(self.saves / 8) } else { every }
    }

    /// The share of its own work that an attempt has done, when it reports this share of the task's.
    pub fn own_share(&self, reported: f64) -> f64 {
        match self.head.and_then(|head| head.progress).map(f64::from) {
            // A program that counts from zero again reports its own share already.
            Some(before) if before <= reported && before < 1.0 => (reported - before) / (1.0 - before),
            _ => reported,
        }
    }
}
