//! A sweep that has run. Its journal is made up, and written by the store's own writer.

use std::sync::Arc;

use anyhow::Result;
use sweepstake::engine::begin;
use sweepstake::facts::*;
use sweepstake::host::clock::unix_now;
use sweepstake::resource::Pool;
use sweepstake::space::Space;
use sweepstake::spec::{Outside, Overrides, Source, Spec};
use sweepstake::store::{End, Folder, Options, Record, Recorded, Start, Sweep};

use crate::rig::Rig;

/// The values of `n` that the sweep ran with.
pub const N: &str = "1..25";
const RESOURCES: u32 = 4;
const CORES: u32 = 16;
/// Tasks finish in a random order within stretches of this many, as when the longest go first.
const STRETCH: usize = 4096;

/// Has `tasks` points if `n` is [`N`].
pub fn spec(tasks: u32, n: &str) -> String {
    let rates = (tasks / 100).min(100);
    let (highest, seeds) = (f64::from(rates) / 100.0, tasks / 100 / rates);
    format!(
        "parameters:\n  solver: [cg, gmres, jacobi, lu]\n  n: {n}\n  rate: 0.01..{highest:.2} by 0.01\n  \
         seed: 1..{seeds}\nrun: /bin/true {{{{args()}}}}\n"
    )
}

/// One task in a hundred is won by a replica, and one in a thousand fails, so the sweep has no seal.
pub fn make_up(rig: &Rig, tasks: u32) -> Result<()> {
    rig.write_spec(&spec(tasks, N))?;
    let (source, mut outside) = (Source::read(rig.path("s.yaml"))?, Outside::live());
    let space = Arc::new(Space::new(Spec::load(&source, &Overrides::default(), &mut outside)?)?);
    let mut sweep = Sweep::open(Folder::open(&rig.path("s.sweep"))?, space.clone(), &source.folder)?;
    let capacity = Share { cores: CORES, gpus: 0, memory: 64 << 30 };
    let pools: Vec<_> =
        (0..RESOURCES).map(|n| Pool { name: format!("node{n}"), capacity, ..Pool::default() }).collect();
    let (claim, mut journal, _) = begin(&mut sweep, &pools)?;
    sweep.record_terms(claim.run(), &mut journal);
    Recorded::write(&Recorded::new(source, Options::default()).news(&sweep.folder, &outside)?)?;

    let (mut random, mut order, began) = (fastrand::Rng::with_seed(1), space.tasks().collect::<Vec<_>>(), unix_now());
    order.chunks_mut(STRETCH).for_each(|stretch| random.shuffle(stretch));
    for resource in (0..RESOURCES).map(ResourceId) {
        journal.append(&Record::Resource { resource, at: began, state: "up".into() });
    }
    let (mut free_at, mut attempts) = ([began; (RESOURCES * CORES) as usize], 0);
    for task in order {
        let bound = space.bind(task);
        let [n, rate] = [1, 2].map(|column| bound.values()[column].as_ref().and_then(|v| v.number()).unwrap_or(1.0));
        let outcomes: &[_] = match task.index.wrapping_mul(7919) % 1000 {
            0 => &[(Kind::First, Outcome::Failed(Fault::Command))],
            1..=10 => &[(Kind::First, Outcome::Lost), (Kind::Replica, Outcome::Won)],
            _ => &[(Kind::First, Outcome::Won)],
        };
        for &(kind, outcome) in outcomes {
            let slot = (0..free_at.len()).min_by(|&a, &b| free_at[a].total_cmp(&free_at[b])).unwrap_or(0);
            let (median, has_failed) = (0.2 + n as f32 / 20.0, matches!(outcome, Outcome::Failed(_)));
            let seconds = f64::from(median) * (0.8 + 0.45 * random.f64());
            attempts += 1;
            let start = Start {
                attempt: AttemptId(attempts),
                id: bound.id(),
                place: task,
                values: bound.values().iter().map(|value| value.as_ref().map(|value| value.as_str().into())).collect(),
                recipe: sweep.recipes.without_files(task, &bound)?,
                input_bytes: None,
                has_out: false,
                kind,
                grounds: Grounds {
                    choice: Choice::Longest,
                    predicted: Some(Span { low: median * 0.85, median, high: median * 1.2 }),
                },
                resource: ResourceId(slot as u32 / CORES),
                share: Share { cores: 1, ..Share::default() },
                at: free_at[slot],
                log_start: 0,
            };
            free_at[slot] += seconds + 0.01;
            let loss = (rate - 0.2).powi(2) + 1.0 / n + 0.01 * random.f64();
            let metrics = [("loss".into(), loss.to_string()), ("steps".into(), random.u32(10..5000).to_string())];
            let peak_memory = (n as u64) << 22 | random.u64(..1 << 22);
            let end = End {
                outcome,
                exit: Exit::Code(has_failed.into()),
                complaint: if has_failed { "error: the matrix is singular".into() } else { String::new() },
                usage: Usage { seconds, cpu_seconds: seconds * 0.97, peak_memory, ..Usage::default() },
                trace: Trace::default(),
                metrics: if outcome == Outcome::Won { metrics.into() } else { Vec::new() },
                log: 0..0,
            };
            journal.append(&Record::Started(start.clone()));
            journal.append(&Record::Ended(start, end));
            if has_failed {
                journal.append(&Record::Failed { id: bound.id(), place: task, why: None });
            }
        }
        if attempts % 1024 == 0 {
            journal.flush()?;
        }
    }
    journal.append(&Record::Closed { at: free_at.into_iter().fold(began, f64::max), seconds_saved_by_replicas: 0.0 });
    Ok(journal.sync()?)
}
