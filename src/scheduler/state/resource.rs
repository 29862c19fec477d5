//! A resource: what it has, what is booked there, and whether it may be used.

use std::collections::BTreeSet;

use crate::behaviour::pace::PAR;
use crate::facts::*;
use crate::scheduler::ResourcePlan;
use crate::scheduler::locality::Cache;
use crate::scheduler::pilots::{Pilot, Stage};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Awaited,
    Up,
    Silent,
    Down,
}

/// Sorts resources for filling: the fastest first, then the emptiest.
pub type Seat = (usize, u32, ResourceId);

pub struct Resource {
    pub capacity: Share,
    /// Above the capacity only by the attempts that are held ahead.
    pub booked: Share,
    pub presence: Presence,
    pub remote: bool,
    pub pilot: Option<Pilot>,
    /// From when to when it is ours, if not for good.
    pub term: Option<(f64, f64)>,
    pub is_drained: bool,
    /// For a reserve: whether it may be used just now, and whether the user knows.
    pub called: Option<bool>,
    pub is_announced: bool,
    pub added: f64,
    /// Since when it has been out of touch.
    pub lost_at: Option<f64>,
    /// For one that does not see our files.
    pub cache: Option<Cache>,
    /// The factor by which other people's load slows it now, and did when its pace was last measured.
    pub crowding: f64,
    pub measured_crowding: f64,
    /// The seconds that load had cost it when the load last changed, and when that was.
    pub crowded_out: (f64, f64),
    pub attempts: BTreeSet<AttemptId>,
    /// Sent ahead and not yet started, nor recalled.
    pub held: BTreeSet<AttemptId>,
    /// Its level at the step that it was last judged by.
    pub level: usize,
    /// Its place among the resources that have a free core.
    pub seat: Option<Seat>,
    /// The task that it is making room for.
    pub claim: Option<Task>,
    pub alarm: Option<f64>,
    /// When it last ended an attempt, and how many probes of its pace it has been sent in a row.
    pub active: f64,
    pub probes: i32,
}

impl Resource {
    pub fn new(plan: &ResourcePlan, now: f64) -> Resource {
        Resource {
            capacity: plan.capacity,
            booked: Share::default(),
            presence: if plan.pilot.is_some() { Presence::Down } else { Presence::Awaited },
            remote: plan.remote,
            pilot: plan.pilot.map(|pilot| Pilot::new(pilot, plan.capacity)),
            term: None,
            is_drained: false,
            called: plan.reserve.then_some(false),
            is_announced: false,
            added: now,
            lost_at: None,
            cache: None,
            crowding: 1.0,
            measured_crowding: 1.0,
            crowded_out: (0.0, now),
            attempts: BTreeSet::new(),
            held: BTreeSet::new(),
            level: PAR,
            seat: None,
            claim: None,
            alarm: None,
            active: 0.0,
            probes: 0,
        }
    }

    /// The most that it can be made to have.
    pub fn most(&self) -> Share {
        self.pilot.as_ref().map_or(self.capacity, |pilot| pilot.limit.at_least(self.capacity))
    }

    /// The seconds that other people's load has cost it so far.
    pub fn lost_to_load(&self, now: f64) -> f64 {
        self.crowded_out.0 + (now - self.crowded_out.1) * (1.0 - 1.0 / self.crowding)
    }

    pub fn is_reserve(&self) -> bool {
        self.called.is_some()
    }

    /// Whether the user's policy lets it be used just now.
    pub fn is_permitted(&self) -> bool {
        !self.is_drained && self.called != Some(false)
    }

    pub fn takes_work(&self) -> bool {
        self.presence == Presence::Up && self.is_permitted()
    }

    /// Whether it takes work now or can be expected to, if need be by queueing for it.
    pub fn is_obtainable(&self) -> bool {
        self.is_permitted()
            && self.pilot.as_ref().map_or(self.presence != Presence::Down, |pilot| pilot.stage != Stage::Barred)
    }

    pub fn free(&self) -> Share {
        self.capacity.minus(self.booked)
    }
}
