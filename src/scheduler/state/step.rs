//! A step, and how each resource does at it.

use std::collections::BTreeSet;

use super::UNKNOWN_SECONDS;
use crate::behaviour::pace::{PAR, Pace, slowness_of};
use crate::facts::*;
use crate::scheduler::forecast::Outlook;
use crate::scheduler::health::{Causes, Health, remembered_standings};
use crate::scheduler::learner::Learner;
use crate::scheduler::widths::Widths;
use crate::scheduler::{Saving, StepPlan};
use crate::spec::Descriptions;

pub struct Step {
    pub pure: bool,
    pub retries: Retries,
    pub restricted: bool,
    pub widths: Widths,
    pub saving: Option<Saving>,
    /// When its hunch is next revised.
    pub next_hunch: f64,
    pub saves: u32,
    pub failed_saves: u32,
    pub learner: Learner,
    pub causes: Causes,
    /// By resource.
    pub standings: Vec<Standing>,
    /// The resources that take this step's tasks, fastest first.
    pub ranking: BTreeSet<(usize, ResourceId)>,
    /// Their cores, each divided by its slowness.
    pub speed: f64,
    /// The tasks in the window, and their predicted seconds and core seconds.
    pub waiting: usize,
    pub waiting_seconds: f64,
    pub waiting_load: f64,
    /// The predicted seconds and core seconds of a task that is not in hand yet.
    pub usual_seconds: f64,
    pub usual_load: f64,
    /// The seconds of the longest path through the steps that need this one.
    pub downstream: f64,
    pub outlook: Option<Outlook>,
    /// An attempt of this run has kept to its prediction, so a late one is not just a program that has changed.
    pub on_time: bool,
    /// The user has been told of an attempt that seems to hang.
    pub warned: bool,
    pub stragglers: u32,
    pub missed_seconds: f64,
}

impl Step {
    pub fn new(plan: StepPlan, resources: usize, descriptions: Descriptions) -> Step {
        let wins = plan.past.iter().filter(|run| run.outcome == Outcome::Won);
        Step {
            pure: plan.pure,
            retries: plan.retries,
            restricted: plan.restricted,
            standings: remembered_standings(&plan.past, resources),
            widths: Widths::new(&plan.widths, wins.map(|run| run.cores)),
            saving: plan.saving,
            next_hunch: 0.0,
            saves: 0,
            failed_saves: 0,
            learner: Learner::new(plan.columns, plan.widths.len() > 1, descriptions, plan.past),
            causes: Causes::default(),
            ranking: BTreeSet::new(),
            speed: 0.0,
            waiting: 0,
            waiting_seconds: 0.0,
            waiting_load: 0.0,
            usual_seconds: UNKNOWN_SECONDS,
            usual_load: UNKNOWN_SECONDS,
            downstream: 0.0,
            outlook: None,
            on_time: false,
            warned: false,
            stragglers: 0,
            missed_seconds: 0.0,
        }
    }
}

/// How one resource does at one step.
pub struct Standing {
    pub pace: Pace,
    pub health: Health,
    /// A cautious reading of its pace, as last taken.
    pub level: usize,
    /// A pessimistic one, for deciding what a slow resource can finish in time.
    pub worst: usize,
    /// Its part of `Step::speed`; 0 while it is not in the ranking.
    pub speed: f64,
    pub shown: Option<Shown>,
}

/// The slowness that a running attempt has met, under this much load. While it holds, it overrides the pace.
#[derive(Clone, Copy)]
pub struct Shown {
    pub slowness: f64,
    pub crowding: f64,
    pub at: f64,
    pub until: f64,
}

impl Default for Standing {
    fn default() -> Standing {
        Standing { pace: Pace::default(), health: Health::default(), level: PAR, worst: PAR, speed: 0.0, shown: None }
    }
}

impl Standing {
    pub fn slowness(&self) -> f64 {
        slowness_of(self.level)
    }
}
