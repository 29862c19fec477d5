//! What a machine has, and the memory of what each host had when it was last reached.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, fs};

use serde::{Deserialize, Serialize};

use super::gpus;
use crate::host::clock::unix_now;
use crate::host::{limits, load};
use crate::spec::Route;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    pub cores: u32,
    pub memory: u64,
    /// `None` if nobody looked.
    pub gpus: Option<u32>,
    /// The load average of one minute.
    pub load: f64,
    /// Rounds a second of a fixed calculation on one core.
    pub speed: f64,
}

impl Survey {
    /// Of this machine, as far as this process is allowed it.
    pub fn take(with_gpus: bool) -> Survey {
        Survey {
            cores: limits::cores(),
            memory: limits::Memory::find().allowed(),
            gpus: with_gpus.then(|| gpus::find().map_or(0, |ids| ids.len() as u32)),
            load: load::average(),
            speed: speed(),
        }
    }
}

/// The best of several trials, each too short to be often interrupted by other work.
fn speed() -> f64 {
    const ROUNDS: u32 = 20_000;
    let trial = |_| {
        let began = Instant::now();
        black_box((0..ROUNDS).fold(black_box(2.0f64), |value, round| (value + f64::from(round)).sqrt()));
        began.elapsed()
    };
    f64::from(ROUNDS) / (0..10).map(trial).min().unwrap_or_default().max(Duration::from_nanos(1)).as_secs_f64()
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    /// In Unix seconds.
    pub at: f64,
    pub survey: Survey,
}

impl Sighting {
    pub fn last(route: &Route) -> Option<Sighting> {
        serde_json::from_slice(&fs::read(file_of(route)?).ok()?).ok()
    }

    /// A sighting that is lost or torn costs only a worse first guess, so failure is not reported.
    pub(super) fn note(route: &Route, mut survey: Survey) -> Sighting {
        survey.gpus = survey.gpus.or_else(|| Sighting::last(route)?.survey.gpus);
        let sighting = Sighting { at: unix_now(), survey };
        if let (Some(path), Ok(json)) = (file_of(route), serde_json::to_vec(&sighting)) {
            let _ = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, json));
        }
        sighting
    }
}

fn file_of(route: &Route) -> Option<PathBuf> {
    let words = match route {
        Route::Ssh { hosts, options } => [&hosts[..], options].concat(),
        Route::Via(words) => words.clone(),
    };
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = chosen.or_else(|| Some(env::home_dir()?.join(".cache")))?;
    Some(folder.join(format!("sweepstake/hosts/{:016x}.json", xxhash_rust::xxh3::xxh3_64(words.join("\0").as_bytes()))))
}
