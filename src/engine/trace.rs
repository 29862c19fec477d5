//! What `-v` shows of a run: its journal as it is written. Nothing is put into words unless it is shown.

use tracing::{debug, trace};

use super::briefing::Tasks;
use crate::facts::ResourceId;
use crate::store::{Record, Start};

pub fn record(record: &Record, tasks: &Tasks) {
    let name = |resource: &ResourceId| tasks.pools.get(resource.index()).map(|pool| pool.name.as_str());
    let label = |start: &Start| tasks.sweep.space.label(start.place);
    let why = |start: &Start| start.grounds.words(&tasks.resource_names());
    match record {
        Record::Started(start) => {
            debug!(
                attempt = start.attempt.0,
                task = label(start),
                on = name(&start.resource),
                why = why(start),
                "started"
            )
        }
        Record::Ended(start, end) => debug!(
            attempt = start.attempt.0,
            task = label(start),
            on = name(&start.resource),
            outcome = ?end.outcome,
            how = end.how_it_ended(),
            seconds = end.usage.seconds,
            "ended"
        ),
        Record::Noted { remark, .. } => debug!(what = remark.words(), "decided"),
        Record::Resource { resource, state, .. } => debug!(name = name(resource), state, "resource"),
        _ => {}
    }
    trace!(?record, "journalled");
}
