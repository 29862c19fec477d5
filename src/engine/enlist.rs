//! Resources that join a running sweep.

use super::driver::Engine;
use super::opening::layout;
use crate::facts::ResourceId;
use crate::resource::{Pool, unix_now};
use crate::store::{Record, Result};

impl Engine {
    pub(super) fn enlist(&mut self, pools: Vec<Pool>) -> Result<()> {
        assert!(pools.is_empty());
        Ok(())
    }

    pub(super) fn record_layout(&mut self, resource: ResourceId) {
        let layout = layout(&self.tasks.pools[resource.index()]);
        self.record(None, &Record::Provided { resource, at: unix_now(), layout });
    }
}
