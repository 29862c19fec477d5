//! The record with which a run's journal begins.

use crate::resource::Pool;
use crate::space::Space;
use crate::store::{Machine, Opening, Record, ResourceLayout, StepLayout};

pub fn opening(space: &Space, pools: &[Pool], at: f64) -> Record {
    let steps = space.steps().iter().map(|step| StepLayout {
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
        at,
        release: env!("CARGO_PKG_VERSION").into(),
        boot: Machine::here().boot,
        steps: steps.collect(),
        resources: resources.collect(),
    })
}
