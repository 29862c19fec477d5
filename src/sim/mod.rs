//! The scheduler's other driver: described resources and faults, in virtual time.

mod agent;
mod batch;
pub mod durations;
mod hosts;
mod ledger;
pub mod othman;
mod process;
pub mod races;
mod rivals;
mod scenario;
#[cfg(test)]
mod tests;
mod wire;
mod witness;
mod world;

pub use self::batch::Batch;
pub use self::hosts::HostGroup;
use self::ledger::Ledger;
pub use self::ledger::Summary;
use self::rivals::Rival;
pub use self::rivals::Rule;
pub use self::scenario::*;
use self::witness::Witness;
use self::world::World;
use crate::facts::{AttemptId, ResourceId};
use crate::scheduler::{Event, Order, ResourcePlan, Scheduler, Setup};

/// A run in which no attempt has ended for this many times its longest task never will end.
const STUCK_AFTER: f64 = 10_000.0;
/// A scheduler that asks this often to be polled again at once is spinning.
const MOST_POLLS_AT_ONCE: u32 = 10_000;

/// The published rules, by name.
pub const RIVALS: [(&str, Rule); 5] = [
    ("work queue", Rule::Queue),
    ("WQR", Rule::Wqr),
    ("Spark 3", Rule::Spark { quantile: 0.75, multiplier: 1.5 }),
    ("Spark 4", Rule::Spark { quantile: 0.9, multiplier: 3.0 }),
    ("LATE", Rule::Late),
];

/// Whatever makes the decisions.
trait Driver {
    fn handle(&mut self, now: f64, event: Event);
    fn poll(&mut self, world: &World, sweep: &mut impl Sweep, orders: &mut Vec<Order>) -> Option<f64>;
    fn is_finished(&self) -> bool;
}

impl Driver for Scheduler {
    fn handle(&mut self, now: f64, event: Event) {
        Scheduler::handle(self, now, event);
    }

    fn poll(&mut self, world: &World, sweep: &mut impl Sweep, orders: &mut Vec<Order>) -> Option<f64> {
        Scheduler::poll(self, world.now, &mut Witness { sweep, world }, orders)
    }

    fn is_finished(&self) -> bool {
        Scheduler::is_finished(self)
    }
}

impl Scenario {
    /// Runs the real scheduler.
    pub fn run(&self, sweep: &mut impl Sweep) -> Summary {
        self.play(&mut self.scheduler(), sweep, |_, _| {})
    }

    pub fn run_rival(&self, rule: Rule, sweep: &mut impl Sweep) -> Summary {
        self.play(&mut Rival::new(rule, self), sweep, |_, _| {})
    }

    pub fn scheduler(&self) -> Scheduler {
        Scheduler::new(Setup {
            steps: self.steps.clone(),
            links: self.links.clone(),
            resources: self
                .hosts
                .iter()
                .map(|host| ResourcePlan {
                    capacity: host.capacity,
                    remote: host.bandwidth.is_some() || host.silence.is_some() || host.batch.is_some(),
                    reserve: host.reserve,
                    pilot: host.batch.map(|batch| batch.plan),
                })
                .collect(),
            policy: self.policy.clone(),
            keep_going: self.keep_going,
            first_attempt: AttemptId(0),
            seed: self.seed,
        })
    }

    /// Shows `watch` every order with its time.
    fn play(&self, driver: &mut impl Driver, sweep: &mut impl Sweep, mut watch: impl FnMut(f64, &Order)) -> Summary {
        let (mut world, mut ledger, mut orders) = (World::new(self), Ledger::new(self), Vec::new());
        let (mut wake, mut polls_at_once) = (Some(0.0), 0);
        let waits = self.hosts.iter().filter_map(|host| Some(host.batch?.wait));
        let (mut longest, mut last_end) = (waits.fold(1.0, f64::max), 0.0);
        let slowness = |host: &Host| host.slowness * host.turn.or(host.load).map_or(1.0, |(_, factor)| factor);
        let slowest = self.hosts.iter().map(slowness).filter(|slowness| slowness.is_finite()).fold(1.0, f64::max);
        while let Some(next) = [world.next_time(), wake].into_iter().flatten().reduce(f64::min) {
            polls_at_once = if next > world.now { 0 } else { polls_at_once + 1 };
            ledger.require(polls_at_once < MOST_POLLS_AT_ONCE, || format!("it spins at {next} s"));
            if next > last_end + STUCK_AFTER * longest * slowest || polls_at_once == MOST_POLLS_AT_ONCE {
                break;
            }
            world.now = world.now.max(next);
            let mut woken = wake.is_some_and(|wake| wake <= world.now);
            while let Some(heard) = world.step() {
                let Some(event) = heard else { continue };
                if matches!(event, Event::Ended { .. }) {
                    (last_end, polls_at_once) = (world.now, 0);
                }
                ledger.note_event(&event);
                driver.handle(world.now, event);
                woken = true;
            }
            if !woken {
                continue;
            }
            wake = driver.poll(&world, sweep, &mut orders);
            for order in orders.drain(..) {
                watch(world.now, &order);
                ledger.note_order(&order).into_iter().for_each(|task| world.publish(task));
                match order {
                    Order::Launch { attempt, task, resource, share, .. } => {
                        longest = longest.max(world.launch(attempt, task, resource, share, sweep));
                    }
                    Order::Prefetch { task, resource } => _ = world.send_files(task, resource, sweep),
                    order => world.obey(order, |attempt| ledger.resource_of(attempt)),
                }
            }
            if driver.is_finished() {
                ledger.summary.seconds = Some(world.now);
                break;
            }
        }
        (0..self.hosts.len() as u32).for_each(|id| world.release(ResourceId(id)));
        (ledger.summary.jobs, ledger.summary.allocated) = (world.jobs, world.allocated);
        (ledger.summary.used, ledger.summary.bytes_sent) = (world.used, world.sent);
        ledger.close(&world.most_copies)
    }
}
