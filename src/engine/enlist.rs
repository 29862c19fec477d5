//! Resources that join a running sweep.

use super::adopt::Inheritance;
use super::driver::Engine;
use super::keeper::Job;
use super::links::Link;
use super::opening::layout;
use super::pilots::resource_plan;
use crate::facts::ResourceId;
use crate::host::clock::unix_now;
use crate::resource::Pool;
use crate::scheduler::Event;
use crate::store::{Record, Result};

impl Engine {
    /// A host never fails here, but a local agent may. Those that came before it then stay, drained.
    pub(super) fn enlist(&mut self, pools: Vec<Pool>) -> Result<()> {
        let first = self.links.len() as u32;
        pools.into_iter().try_for_each(|pool| self.enlist_one(pool)).inspect_err(|_| {
            for resource in (first..self.links.len() as u32).map(ResourceId) {
                self.scheduler.handle(self.now(), Event::Drain(resource));
            }
        })
    }

    fn enlist_one(&mut self, pool: Pool) -> Result<()> {
        let resource = ResourceId(self.links.len() as u32);
        self.tasks.pools.push(pool.clone());
        let tenure = Inheritance::default().tenure(resource, &self.tasks.sweep);
        let link = Link::open(resource, &self.tasks, self.run, tenure, &self.inbox);
        let link = link.inspect_err(|_| drop(self.tasks.pools.pop()))?;
        self.tasks.describe_newcomers();
        self.experience.add_resource(&pool);
        self.keeper.give(Job::Enlist(self.tasks.sweep.folder.pack(self.run, resource)));
        let known = self.keeper.add_agent(&link.connection);
        self.links.push(link);
        self.scheduler.add_resource(resource_plan(&self.tasks.pools, &pool));
        self.record_layout(resource);
        known
    }

    pub(super) fn record_layout(&mut self, resource: ResourceId) {
        let layout = layout(&self.tasks.pools[resource.index()]);
        self.record(None, &Record::Provided { resource, at: unix_now(), layout });
    }
}
