//! `sweepstake resources`: what each resource has, and how it has done.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use super::pools::specs;
use super::target::Target;
use crate::engine::Queues;
use crate::facts::{Allocation, Wait};
use crate::host::clock::unix_now;
use crate::knowledge::{Knowledge, Tally};
use crate::report::console::say;
use crate::resource::{self, Pool, Purpose, Sighting, Slot, Survey};
use crate::spec::{PoolSpec, Source, load_resources};
use crate::words::grid::grid;
use crate::words::{bytes, count, duration, printable};

/// Contact each resource, and list what it has and how it has done. Exits 1 if a host cannot be reached.
#[derive(clap::Args)]
#[command(mut_arg("path", |path| path.help("A spec or a sweep folder; by default, your configured resources")))]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Take the resources from this file.
    #[arg(long, value_name = "FILE")]
    resources: Option<PathBuf>,
    /// Contact no host, and show what was last seen.
    #[arg(long)]
    cached: bool,
    /// Print JSON.
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Row {
    name: String,
    host: String,
    /// `None` if it was not tried.
    reachable: Option<bool>,
    why_not: Option<String>,
    cores: Option<u32>,
    memory_bytes: Option<u64>,
    gpus: Option<u32>,
    load: Option<f64>,
    /// Of one core, as a multiple of this machine's.
    speed: Option<f64>,
    done: u64,
    failed: u64,
    age_seconds: Option<f64>,
    /// The figures above are then the most for each job.
    #[serde(skip_serializing_if = "Option::is_none")]
    slurm: Option<Jobs>,
}

#[derive(Serialize)]
struct Jobs {
    partition: String,
    max: u32,
    /// `None` where there is no limit.
    longest_seconds: Option<f64>,
    /// What the largest job would wait if it were submitted now.
    wait_seconds: Wait,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let loaded = self.target.is_named().then(|| self.target.read()).transpose()?;
        let mut specs = match &self.resources {
            Some(file) => Some(load_resources(&Source::read(file)?)?),
            None => specs(loaded.as_ref())?,
        };
        let folder = loaded.map_or_else(std::env::current_dir, |loaded| Ok(loaded.recorded.folder))?;
        let queues: Vec<_> = specs.iter_mut().flat_map(|all| all.extract_if(.., |spec| spec.slurm.is_some())).collect();
        let pools = super::pools::of(Purpose::Looking, specs.as_deref(), None, true)?;
        let (here, tallies) = (Survey::take(false), tallies());
        let answers = if self.cached { vec![None; pools.len()] } else { contact(&pools, &folder)? };
        let rows = pools.iter().zip(answers).map(|(pool, answer)| row(pool, answer, here, &tallies));
        let rows: Vec<Row> = rows.chain(queues.iter().map(|spec| slurm_row(spec, self.cached, &tallies))).collect();
        super::print(if self.json { serde_json::to_string_pretty(&rows)? + "\n" } else { table(&rows) })?;
        let all_answer = rows.iter().all(|row| row.why_not.is_none());
        Ok(if all_answer { ExitCode::SUCCESS } else { ExitCode::from(super::SOME_FAILED) })
    }
}

/// `None` for a resource that was not asked.
type Answer = Option<Result<Sighting, String>>;

fn contact(pools: &[Pool], folder: &Path) -> Result<Vec<Answer>> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let call = |pool: &Pool| Some(tokio::spawn(resource::survey(pool.reach.clone()?.remote, folder.into())));
        let mut answers = Vec::new();
        for call in pools.iter().map(call).collect::<Vec<_>>() {
            answers.push(match call {
                Some(call) => Some(call.await?.map_err(|error| error.to_string())),
                None => None,
            });
        }
        Ok(answers)
    })
}

fn tallies() -> Vec<Tally> {
    let found =
        Knowledge::locate().and_then(|base| base.sessions()).inspect_err(|error| say(format!("warning: {error}")));
    found.into_iter().flat_map(|found| found.items).flat_map(|session| session.tallies).collect()
}

fn row(pool: &Pool, answer: Answer, here: Survey, tallies: &[Tally]) -> Row {
    let (sighting, reachable) = match (&pool.reach, &answer) {
        (None, _) => {
            let (cores, memory, gpus) = (pool.capacity.cores, pool.capacity.memory, Some(pool.capacity.gpus));
            (Some(Sighting { at: unix_now(), survey: Survey { cores, memory, gpus, ..here } }), Some(true))
        }
        (_, Some(Ok(sighting))) => (Some(*sighting), Some(true)),
        (Some(reach), _) => (Sighting::last(&reach.remote.route), answer.as_ref().map(Result::is_ok)),
    };
    let (survey, stated) = (sighting.map(|sighting| sighting.survey), pool.reach.as_ref());
    // A host keeps its record under any name, while the pools of this machine each have their own.
    let record =
        || tallies.iter().filter(|tally| tally.host == pool.host && (stated.is_some() || tally.resource == pool.name));
    Row {
        name: pool.name.clone(),
        host: pool.host.clone(),
        reachable,
        why_not: answer.and_then(Result::err),
        cores: stated.and_then(|reach| reach.cores).or(survey.map(|survey| survey.cores)),
        memory_bytes: stated.and_then(|reach| reach.memory).or(survey.map(|survey| survey.memory)),
        gpus: stated.and_then(|reach| reach.gpus).or(survey.and_then(|survey| survey.gpus)),
        load: survey.map(|survey| survey.load),
        speed: survey.map(|survey| (survey.speed / here.speed * 100.0).round() / 100.0),
        done: record().map(|tally| tally.won).fold(0, u64::saturating_add),
        failed: record().map(|tally| tally.failed).fold(0, u64::saturating_add),
        age_seconds: sighting.map(|sighting| (unix_now() - sighting.at).max(0.0).floor()),
        slurm: None,
    }
}

fn slurm_row(spec: &PoolSpec, is_cached: bool, tallies: &[Tally]) -> Row {
    let record = || tallies.iter().filter(|tally| tally.resource.split('/').next() == Some(&spec.name));
    let row = Row {
        name: spec.name.clone(),
        cores: spec.cores,
        memory_bytes: spec.memory,
        gpus: spec.gpus,
        done: record().map(|tally| tally.won).fold(0, u64::saturating_add),
        failed: record().map(|tally| tally.failed).fold(0, u64::saturating_add),
        ..Row::default()
    };
    let pools = match (!is_cached).then(|| resource::pools(Some(std::slice::from_ref(spec)), None, true)) {
        None => return row,
        Some(Err(error)) => return Row { reachable: Some(false), why_not: Some(error.to_string()), ..row },
        Some(Ok(pools)) => pools,
    };
    let Some(Pool { host, capacity, slot: Some(Slot { queue, .. }), .. }) = pools.first() else { return row };
    let largest = Allocation { share: *capacity, seconds: queue.longest };
    Row {
        host: host.clone(),
        reachable: Some(true),
        cores: Some(capacity.cores),
        memory_bytes: Some(capacity.memory),
        gpus: Some(capacity.gpus),
        age_seconds: Some(0.0),
        slurm: Some(Jobs {
            partition: queue.partition.clone(),
            max: queue.spec.max,
            longest_seconds: queue.longest.is_finite().then_some(queue.longest),
            wait_seconds: Queues::default().wait(queue, None, largest),
        }),
        ..row
    }
}

fn table(rows: &[Row]) -> String {
    let cells = |row: &Row| {
        let state = row.reachable.map_or("not asked", |reachable| if reachable { "reachable" } else { "unreachable" });
        let seen = |age| if age < 60.0 && row.reachable == Some(true) { "now".into() } else { duration(age) + " ago" };
        let cells = [
            Some(row.name.clone()),
            Some(state.into()),
            row.cores.map(|cores| cores.to_string()),
            row.memory_bytes.map(bytes),
            row.gpus.map(|gpus| gpus.to_string()),
            row.load.map(|load| format!("{load:.1}")),
            row.speed.map(|speed| format!("{speed:.2}x")),
            (row.done + row.failed > 0).then(|| format!("{} done, {}", row.done, count(row.failed, "failure"))),
            Some(row.age_seconds.map_or("never".into(), seen)),
        ];
        cells.map(|cell| cell.unwrap_or_else(|| "-".into()))
    };
    let heading = ["resource", "state", "cores", "memory", "GPUs", "load", "speed", "record", "seen"];
    let reasons = rows.iter().filter_map(|row| Some(format!("\n{}: {}\n", row.name, printable(row.why_not.as_ref()?))));
    let queues = rows.iter().filter_map(|row| {
        let Jobs { partition, max, longest_seconds, wait_seconds: Wait { median, bound } } = row.slurm.as_ref()?;
        let longest = longest_seconds.map_or("any length".into(), |seconds| duration(seconds) + " at most");
        let (jobs, median, bound) = (count((*max).into(), "Slurm job"), duration(*median), duration(*bound));
        let wait = format!("the largest would wait about {median}, and seldom over {bound}");
        Some(format!("\n{}: up to {jobs} in partition {partition}, of {longest}; {wait}\n", row.name))
    });
    grid(&heading, rows.iter().map(cells)) + &queues.chain(reasons).collect::<String>()
}
