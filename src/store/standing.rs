//! What a running sweep shows of itself: on its progress line, and to `status` through a file.

use serde::{Deserialize, Serialize};

use super::folder::{Folder, RunId};
use super::status::Counts;
use crate::facts::{AttemptId, Kind, Span};

const CACHE: &str = "standing.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Standing {
    pub run: RunId,
    /// In Unix seconds.
    pub at: f64,
    /// Of the tasks that the run is to do or has found done.
    pub steps: Vec<(String, Counts)>,
    pub replicas: u64,
    /// The time left.
    pub forecast: Option<Span>,
    pub deadline: Option<Prospect>,
    pub running: Vec<RunningAttempt>,
    pub resources: Vec<ResourceStanding>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunningAttempt {
    pub attempt: AttemptId,
    pub label: String,
    pub resource: String,
    pub kind: Kind,
    pub seconds: f64,
    pub predicted: Option<Span>,
    pub progress: Option<f32>,
    pub overdue: bool,
    /// Another attempt of its task is running too.
    pub is_racing: bool,
    /// It goes on from a checkpoint.
    #[serde(default)]
    pub is_resumed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResourceStanding {
    pub name: String,
    pub state: String,
    pub busy_cores: u32,
    pub cores: u32,
    /// How many times longer than usual its attempts take, once that is known.
    pub slowness: Option<f64>,
    /// How many times longer other people's load is taken to make them.
    pub crowding: f64,
}

/// How a sweep stands with its deadline.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Prospect {
    /// In Unix seconds.
    pub due: f64,
    pub chance: Option<f32>,
}

impl Standing {
    pub fn counts(&self) -> Counts {
        self.steps.iter().map(|&(_, counts)| counts).sum()
    }

    pub fn save(&self, folder: &Folder) {
        folder.cache(CACHE, self);
    }

    /// The latest that this run has saved.
    pub fn of(folder: &Folder, run: RunId) -> Option<Standing> {
        folder.cached::<Standing>(CACHE).filter(|standing| standing.run == run)
    }
}
