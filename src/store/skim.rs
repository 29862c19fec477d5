//! The records of attempts, cut down to what the ledger needs, so that a long journal is quick to fold.

use serde::Deserialize;

use super::record::{End, Record, STARTED, Start};
use crate::facts::{AttemptId, Exit, Outcome, Task, TaskId};

pub enum Skim {
    Started(Head),
    Ended(Head, Ending),
    Whole(Box<Record>),
}

/// The first fields of a [`Start`].
#[derive(Clone, Copy, Deserialize)]
pub struct Head {
    pub attempt: AttemptId,
    pub id: TaskId,
    pub place: Task,
}

#[derive(Clone, Copy)]
pub struct Ending {
    pub outcome: Outcome,
    pub digest: u64,
    pub sources: u64,
    pub has_out: bool,
    pub has_metrics: bool,
}

impl Skim {
    pub fn decode(payload: &[u8]) -> Option<Skim> {
        if let [STARTED, start @ ..] = payload {
            return postcard::from_bytes(start).ok().map(Skim::Started);
        }
        match postcard::from_bytes(payload) {
            Ok(Record::Ended(ref start, ref end)) if end.exit != Exit::Saved => {
                Some(Skim::Ended(Head::of(start), Ending::of(start, end)))
            }
            other => other.ok().map(|record| Skim::Whole(Box::new(record))),
        }
    }
}

impl Head {
    pub fn of(start: &Start) -> Head {
        Head { attempt: start.attempt, id: start.id, place: start.place }
    }
}

impl Ending {
    pub fn of(Start { recipe, has_out, .. }: &Start, end: &End) -> Ending {
        let (digest, sources, has_metrics) = (recipe.digest(), recipe.sources, !end.metrics.is_empty());
        Ending { outcome: end.outcome, digest, sources, has_out: *has_out, has_metrics }
    }
}
