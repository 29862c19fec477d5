//! A link to a pilot job, where Slurm has started the steward and will say when it is gone.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::dial::Address;
use super::line::Line;
use super::link::Link;
use crate::facts::AttemptId;
use crate::protocol::{Report, Settings, frame};
use crate::resource::wire::FromSteward;
use crate::resource::{Reach, Tenure};
use crate::spec::{RemoteSpec, Route};

/// The job's own end takes the place of a lease.
const LEASE: f64 = 1e9;

impl Link {
    /// It calls nobody until [`Link::dial`].
    pub fn for_pilot(settings: Settings, want_gpus: bool, outstanding: &[AttemptId]) -> Link {
        let (route, tenure) = (Route::Via(Vec::new()), Tenure { outstanding: outstanding.into(), ..Tenure::default() });
        let remote = RemoteSpec { route, scratch: None, cache: None, mirror: false, lease: LEASE, agent: None };
        let reach = Reach { remote, cores: None, memory: None, gpus: None, want_gpus };
        Link::over(Line::dead(), true, &reach, settings, &tenure)
    }

    /// `words` are the whole command that reaches the steward.
    pub fn dial(&mut self, words: Vec<String>) {
        self.line = Line::new(Address::Direct(words));
    }

    /// Takes what the job wrote down for want of a link. That may be cut short, and may have been heard before.
    pub fn inherit(&mut self, bequest: &Path) {
        let (Ok(mut file), mut bytes) = (File::open(bequest), Vec::new()) else { return };
        while (&mut file).take(1 << 20).read_to_end(&mut bytes).is_ok_and(|count| count > 0) {
            let Ok(messages) = frame::decode(&mut bytes) else {
                let words = format!("{} is damaged, so some finished tasks run again", bequest.display());
                return self.tell(Report::Trouble(words));
            };
            for message in messages {
                match message {
                    FromSteward::Report(report) => {
                        self.flights.localise(report).into_iter().for_each(|own| self.tell(own))
                    }
                    FromSteward::Log { attempt, pieces, offset } if self.flights.lacks(attempt, offset) => {
                        if let Err(why) = self.copy_log(attempt, &pieces, offset) {
                            return self.tell(Report::Trouble(format!("some tasks of a job run again, as {why}")));
                        }
                    }
                    _ => {}
                }
            }
        }
    }
}
