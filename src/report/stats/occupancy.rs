//! How much core time each resource offered, and how much of it attempts held.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::facts::{AttemptId, ResourceId};
use crate::store::{Record, ResourceLayout, Start};

/// In any other state a resource has no cores to give, or was told to keep them.
const OFFERING: [&str; 3] = ["up", "silent", "shut out"];

#[derive(Clone, Default)]
pub struct Occupancy {
    /// By name: core seconds held and offered.
    totals: IndexMap<String, (f64, f64)>,
    /// The current run's resources.
    offers: FxHashMap<ResourceId, Offer>,
    /// Each with its resource, cores and start.
    running: FxHashMap<AttemptId, (ResourceId, u32, f64)>,
    opened_at: f64,
    latest: f64,
}

#[derive(Clone, Default)]
struct Offer {
    name: String,
    cores: u32,
    is_open: bool,
    since: f64,
    held: f64,
    offered: f64,
}

impl Offer {
    fn reach(&mut self, at: f64) -> &mut Offer {
        if self.is_open {
            self.offered += f64::from(self.cores) * (at - self.since).max(0.0);
        }
        self.since = self.since.max(at);
        self
    }
}

impl Occupancy {
    pub fn add(&mut self, record: &Record) {
        match record {
            Record::Opened(opening) => {
                self.close_run();
                (self.opened_at, self.latest) = (opening.at, opening.at);
                (0..).zip(&opening.resources).for_each(|(id, layout)| self.provide(ResourceId(id), opening.at, layout));
            }
            Record::Provided { resource, at, layout } => self.provide(*resource, *at, layout),
            Record::Resource { resource, at, state } => {
                self.offer(*resource, *at).is_open = OFFERING.contains(&state.as_str());
            }
            Record::Started(Start { attempt, resource, share, at, .. }) => {
                self.latest = self.latest.max(*at);
                self.running.insert(*attempt, (*resource, share.cores, *at));
            }
            Record::Ended(start, end) => {
                self.running.remove(&start.attempt);
                self.hold((start.resource, start.share.cores, start.at), start.at + end.usage.seconds);
            }
            Record::Closed { at, .. } => self.latest = self.latest.max(*at),
            _ => {}
        }
    }

    fn offer(&mut self, resource: ResourceId, at: f64) -> &mut Offer {
        self.latest = self.latest.max(at);
        self.offers.entry(resource).or_default().reach(at)
    }

    fn provide(&mut self, resource: ResourceId, at: f64, layout: &ResourceLayout) {
        let offer = self.offer(resource, at);
        (offer.name, offer.cores) = (layout.name.clone(), layout.capacity.cores);
    }

    /// What an adopted attempt did before this run is left out, since nothing was offered then.
    fn hold(&mut self, (resource, cores, from): (ResourceId, u32, f64), until: f64) {
        self.latest = self.latest.max(until);
        self.offers.entry(resource).or_default().held += f64::from(cores) * (until - from.max(self.opened_at)).max(0.0);
    }

    fn close_run(&mut self) {
        std::mem::take(&mut self.running).into_values().for_each(|attempt| self.hold(attempt, self.latest));
        for (_, mut offer) in self.offers.drain() {
            offer.reach(self.latest);
            let (held, offered) = self.totals.entry(offer.name).or_default();
            // A drained resource still finishes what it has.
            (*held, *offered) = (*held + offer.held, *offered + offer.offered.max(offer.held));
        }
    }

    /// The utilisation of all resources together, and of each. `now` is given while the last run lives.
    pub fn finish(mut self, now: Option<f64>) -> (Option<f64>, IndexMap<String, f64>) {
        self.latest = self.latest.max(now.unwrap_or(0.0));
        self.close_run();
        let share = |(held, offered): (f64, f64)| (offered > 0.0).then(|| held / offered);
        let all = self.totals.values().fold((0.0, 0.0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
        (share(all), self.totals.into_iter().filter_map(|(name, each)| Some((name, share(each)?))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::facts::Share;
    use crate::store::Opening;

    #[test]
    fn cores_count_only_while_their_resource_is_up_and_a_run_lives() {
        let layout = |name: &str| {
            let capacity = Share { cores: 4, ..Share::default() };
            ResourceLayout { name: name.into(), host: String::new(), capacity }
        };
        let mut occupancy = Occupancy::default();
        for at in [100.0, 5000.0] {
            let resources = vec![layout("pilot"), layout("never")];
            occupancy.add(&Record::Opened(Opening { at, resources, ..Opening::default() }));
            for (after, state) in [(0.0, "queued"), (50.0, "up"), (60.0, "no job")] {
                occupancy.add(&Record::Resource { resource: ResourceId(0), at: at + after, state: state.into() });
            }
            occupancy.hold((ResourceId(0), 2, at + 52.0), at + 57.0);
            occupancy.add(&Record::Closed { at: at + 90.0, seconds_saved_by_replicas: 0.0 });
        }
        assert_eq!(occupancy.finish(None), (Some(0.25), IndexMap::from([("pilot".to_owned(), 0.25)])));
    }
}
