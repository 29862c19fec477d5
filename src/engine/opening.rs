//! The record with which a run's journal begins.

use std::time::SystemTime;

use crate::resource::Pool;
use crate::store::{Machine, Opening, Record, ResourceLayout, StepLayout, Sweep, unix_seconds};

pub fn opening(sweep: &Sweep, pools: &[Pool]) -> Record {
    let steps = sweep.space.steps().iter().map(|step| StepLayout {
        name: step.name.clone(),
        columns: step.columns.clone(),
        parameters: step.parameters,
        metrics: step.metrics.clone(),
    });
    let resources = pools.iter().map(|pool| ResourceLayout {
        name: pool.name.clone(),
        host: pool.host.clone(),
        capacity: pool.capacity,
    });
    Record::Opened(Opening {
        at: unix_seconds(SystemTime::now()),
        follows: sweep.ledger.end(),
        release: env!("CARGO_PKG_VERSION").into(),
        boot: Machine::here().boot,
        steps: steps.collect(),
        resources: resources.collect(),
    })
}
