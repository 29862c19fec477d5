//! How a run begins: its claim, and the first record of its journal.

use crate::host::clock::unix_now;
use crate::resource::Pool;
use crate::store::{Claim, Machine, Opening, Record, ResourceLayout, Result, StepLayout, Sweep, Writer};

/// Claims the sweep, and finishes what a killed run left half done. The record is the one that opens the journal.
pub fn begin(sweep: &mut Sweep, pools: &[Pool]) -> Result<(Claim, Writer, Record)> {
    let (claim, mut journal) = Claim::after(&sweep.folder, sweep.ledger.end().0)?;
    let opening = opening(sweep, pools);
    sweep.record(&opening, &mut journal);
    sweep.note_agreement();
    sweep.recover(&mut journal)?;
    Ok((claim, journal, opening))
}

fn opening(sweep: &Sweep, pools: &[Pool]) -> Record {
    let steps = sweep.space.steps().iter().map(|step| StepLayout {
        name: step.name.clone(),
        columns: step.columns.clone(),
        parameters: step.parameters,
        metrics: step.metrics.clone(),
    });
    Record::Opened(Opening {
        at: unix_now(),
        follows: sweep.ledger.end(),
        release: env!("CARGO_PKG_VERSION").into(),
        boot: Machine::here().boot,
        steps: steps.collect(),
        resources: pools.iter().map(layout).collect(),
    })
}

pub(super) fn layout(pool: &Pool) -> ResourceLayout {
    ResourceLayout { name: pool.name.clone(), host: pool.host.clone(), capacity: pool.capacity }
}
