//! What a simulation is of: a sweep whose true run times are known, and resources with their faults.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Batch;
use crate::facts::*;
use crate::scheduler::{Event, StepPlan, Workload};
use crate::space::Link;
use crate::spec::Policy;

/// A sweep, with the truth about its tasks that a scheduler can only learn.
pub trait Sweep: Workload {
    /// On a healthy resource of slowness 1.
    fn seconds(&mut self, task: Task) -> f64;

    fn peak_memory(&mut self, _task: Task) -> u64 {
        0
    }

    /// Its run time on so many cores over that on the fewest.
    fn scale(&self, _cores: u32) -> f64 {
        1.0
    }

    /// Whether it reaches its peak only at its end.
    fn leaks(&mut self, _task: Task) -> bool {
        false
    }

    /// Whether the attempt that is being launched hangs, wherever it runs.
    fn hangs(&mut self, _task: Task) -> bool {
        false
    }

    /// Whether it fails everywhere.
    fn is_bad(&mut self, _task: Task) -> bool {
        false
    }
}

#[derive(Clone)]
pub struct Scenario {
    pub steps: Vec<StepPlan>,
    pub links: Vec<Link>,
    pub hosts: Vec<Host>,
    pub policy: Policy,
    pub keep_going: bool,
    /// The chance that a task stalls on a given resource, and then takes 8 to 25 times as long there.
    pub stalls: f64,
    /// The deviation of log run time between attempts.
    pub noise: f64,
    /// The seconds that starting a process adds to each attempt.
    pub startup: f64,
    /// Failures print nothing, so a black hole's look like those of bad points.
    pub mute_failures: bool,
    /// What a save takes. A program that needs more than its grace never saves.
    pub save_seconds: f64,
    pub deadline: Option<f64>,
    /// What the user does, and when.
    pub commands: Vec<(f64, Command)>,
    pub signs: Visible,
    pub wire: Wire,
    pub seed: u64,
}

#[derive(Clone)]
pub enum Command {
    Drain(ResourceId),
    Restore(ResourceId),
    Policy(Policy),
    Deadline(f64),
}

impl Command {
    pub(super) fn event(self) -> Event {
        match self {
            Command::Drain(id) => Event::Drain(id),
            Command::Restore(id) => Event::Restore(id),
            Command::Policy(policy) => Event::Policy(policy),
            Command::Deadline(at) => Event::Deadline(Some(at)),
        }
    }
}

/// A simulated resource.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub capacity: Share,
    pub slowness: f64,
    /// From this second on, what starts here takes this many times longer; infinitely, if it hangs.
    pub turn: Option<(f64, f64)>,
    /// From this second on, what starts here fails at once.
    pub black_hole: Option<f64>,
    /// At this second it goes down, for this many seconds; infinitely many, if for good.
    pub crash: Option<(f64, f64)>,
    /// At this second its link is cut, for this many seconds, while its attempts go on.
    pub silence: Option<(f64, f64)>,
    /// The bytes a second of its link, if it must be sent its files.
    pub bandwidth: Option<f64>,
    /// From this second on, other people's work makes all that runs here this many times slower.
    pub load: Option<(f64, f64)>,
    pub reserve: bool,
    /// Set where it has to be queued for.
    pub batch: Option<Batch>,
    /// The second at which it is said to be taken away.
    pub closes: Option<f64>,
}

/// What can be seen of an attempt while it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Visible {
    /// Only that it has not ended.
    #[default]
    Nothing,
    /// It computes, and gets less CPU when it stalls.
    Cpu,
    /// It also prints its progress.
    Progress,
}

/// How messages travel between the scheduler and the agents.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Wire {
    /// In seconds, each way.
    pub latency: f64,
    /// The chance that a report is late, that it is repeated, and that it is lost unless it tells of an end.
    pub disorder: f64,
}

impl Host {
    pub fn with_cores(cores: u32) -> Host {
        let capacity = Share { cores, gpus: 0, memory: 1 << 50 };
        Host {
            capacity,
            slowness: 1.0,
            turn: None,
            black_hole: None,
            crash: None,
            silence: None,
            bandwidth: None,
            load: None,
            reserve: false,
            batch: None,
            closes: None,
        }
    }

    fn slowness_at(&self, time: f64) -> f64 {
        self.slowness * self.turn.filter(|&(from, _)| time >= from).map_or(1.0, |(_, factor)| factor)
    }

    fn speed_at(&self, time: f64) -> f64 {
        let broken = self.black_hole.is_some_and(|from| time >= from)
            || self.crash.is_some_and(|(at, outage)| (at..at + outage).contains(&time));
        let load = self.load.filter(|&(from, _)| time >= from).map_or(1.0, |(_, factor)| factor);
        if broken { 0.0 } else { f64::from(self.capacity.cores) / self.slowness_at(time) / load }
    }
}

/// A pure step that has never run.
pub fn new_step(tasks: u32, columns: Vec<String>) -> StepPlan {
    StepPlan {
        tasks,
        pure: true,
        retries: Retries::UpTo(0),
        columns,
        restricted: false,
        widths: Vec::new(),
        saving: None,
        past: Vec::new(),
    }
}

impl Scenario {
    /// With no faults and no overhead.
    pub fn new(steps: Vec<StepPlan>, hosts: Vec<Host>, seed: u64) -> Scenario {
        Scenario {
            steps,
            links: Vec::new(),
            hosts,
            policy: Policy::default(),
            keep_going: false,
            stalls: 0.0,
            noise: 0.0,
            startup: 0.0,
            mute_failures: false,
            save_seconds: 0.0,
            deadline: None,
            commands: Vec::new(),
            signs: Visible::Nothing,
            wire: Wire::default(),
            seed,
        }
    }

    pub fn tasks(&self) -> impl Iterator<Item = Task> {
        let steps = (0..).map(StepId).zip(&self.steps);
        steps.flat_map(|(step, stage)| (0..stage.tasks).map(move |index| Task { step, index }))
    }

    /// How many times its healthy time a task takes if it starts on a resource at this time. It does not depend on
    /// what else has run, so that every scheduler meets the same faults.
    pub(super) fn delay(&self, task: Task, resource: ResourceId, start: f64) -> f64 {
        let place = [u32::from(task.step.0), task.index, resource.0].map(u32::to_le_bytes);
        // With one resource, a stall that came back every time would just be a long point.
        let seed = if self.hosts.len() == 1 { self.seed ^ start.to_bits() } else { self.seed };
        let mut random = fastrand::Rng::with_seed(xxh3_64_with_seed(place.as_flattened(), seed));
        let luck = if random.f64() < self.stalls {
            8.0 + 17.0 * random.f64()
        } else {
            (self.noise * normal(&mut random)).exp()
        };
        luck * self.hosts[resource.index()].slowness_at(start)
    }

    /// The finish time of a scheduler that knows every run time, meets no stall and packs perfectly: the longer of the
    /// work over the resources' speed and the longest chain of tasks.
    pub fn ideal(&self, sweep: &mut impl Sweep) -> f64 {
        let mut ends: Vec<Vec<f64>> = self.links.iter().map(|link| vec![0.0; link.groups() as usize]).collect();
        let (mut load, mut longest) = (0.0, 0.0f64);
        for task in self.tasks() {
            let seconds = sweep.seconds(task);
            load += seconds * f64::from(sweep.demand(task).cores);
            let needed = self.links.iter().zip(&ends).filter(|(link, _)| link.to == task.step);
            let start = needed.filter_map(|(link, ends)| Some(ends[link.group_of_target(task.index)? as usize]));
            let end = start.fold(0.0, f64::max) + seconds;
            for (link, ends) in self.links.iter().zip(&mut ends).filter(|(link, _)| link.from == task.step) {
                if let Some(group) = link.group_of_source(task.index) {
                    ends[group as usize] = ends[group as usize].max(end);
                }
            }
            longest = longest.max(end);
        }
        let fastest = self.hosts.iter().map(|host| host.slowness).fold(f64::INFINITY, f64::min);
        self.time_for(load).max(longest * fastest)
    }

    /// When the resources together have done this many core seconds.
    fn time_for(&self, mut load: f64) -> f64 {
        let changes = |host: &Host| {
            [
                host.turn.map(|turn| turn.0),
                host.load.map(|load| load.0),
                host.black_hole,
                host.crash.map(|crash| crash.0),
                host.crash.map(|crash| crash.0 + crash.1),
            ]
        };
        let mut times: Vec<f64> = self.hosts.iter().flat_map(changes).flatten().chain([f64::INFINITY]).collect();
        times.sort_by(f64::total_cmp);
        times.dedup();
        let mut now = 0.0;
        for next in times {
            let speed: f64 = self.hosts.iter().map(|host| host.speed_at(now)).sum();
            if now + load / speed <= next {
                return now + load / speed;
            }
            (load, now) = (load - speed * (next - now), next);
        }
        now
    }
}

/// A standard normal draw.
pub(super) fn normal(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}
