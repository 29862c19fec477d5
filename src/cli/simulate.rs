//! `sweepstake simulate`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use serde::Serialize;

use super::choices::Choices;
use super::pools::pools;
use super::target::Target;
use crate::engine::{Tasks, step_plans};
use crate::facts::{ResourceId, StepId};
use crate::resource::Pool;
use crate::sim::durations::{Drawn, Evidence, Measurements, Origin};
use crate::sim::{Host, HostGroup, RIVALS, Scenario, Summary, Sweep, Visible};
use crate::spec::{Descriptions, Policy, Source, units};
use crate::words;
use crate::words::grid::grid;

const MOST_TASKS: u64 = 10_000_000;
/// A sweep of up to this many tasks is simulated several times unless told otherwise.
const SMALL: u64 = 2_000;

/// Run the real scheduler in virtual time, beside the published rules. Runs no task.
///
/// Run times come from --times, from earlier runs of the program, or from the spec's `estimate`.
#[derive(clap::Args)]
#[command(mut_arg("keep_going", |arg| arg.hide(true)), mut_arg("only", |arg| arg.hide(true)))]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    choices: Choices,
    /// Described resources instead of the sweep's own; may be repeated.
    ///
    /// CORES or COUNTxCORES, then any of: name=TEXT, memory=SIZE, gpus=N, slow=FACTOR, degrade=FACTOR@TIME, load=FACTOR@TIME,
    /// hang=TIME, black-hole=TIME, crash=TIME[+OUTAGE], cut=TIME[+OUTAGE], link=SIZE/s.
    /// For example: --hosts 24x8 --hosts 8,slow=6
    #[arg(long, value_name = "GROUP", conflicts_with_all = ["jobs", "on", "resources"])]
    hosts: Vec<HostGroup>,
    /// A table of parameters and `seconds`, or one that `export` wrote.
    #[arg(long, value_name = "FILE.csv")]
    times: Option<PathBuf>,
    /// The share of attempts that stall, and take 8 to 25 times as long.
    #[arg(long, value_name = "SHARE", default_value = "0%", value_parser = |text: &str| units::share(text).map_err(|what| format!("expected {what}")))]
    stalls: f64,
    /// What a running attempt shows.
    #[arg(long, value_enum, default_value_t)]
    signs: Visible,
    /// As if every step said `pure: true`.
    #[arg(long)]
    pure: bool,
    /// The scheduler starts knowing nothing of earlier runs.
    #[arg(long)]
    fresh: bool,
    /// Leave out the rules and variants that it is compared with.
    #[arg(long)]
    alone: bool,
    /// How many runs to average, each with other luck; by default 3, or 1 for a large sweep.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1000))]
    runs: Option<u64>,
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Print JSON instead of a table.
    #[arg(long)]
    json: bool,
    /// The command of a sweep that has no spec.
    #[arg(last = true)]
    command: Vec<String>,
}

/// The means over the runs of one scheduler.
#[derive(Default, Serialize)]
struct Row {
    scheduler: String,
    /// None if a run would never end.
    seconds: Option<f64>,
    replicas: f64,
    replicas_won: f64,
    core_seconds: f64,
    waste: f64,
    /// Failed, skipped or stranded.
    tasks_not_done: f64,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let loaded = self.target.prepare(&self.choices, &Default::default(), &self.command)?;
        let space = &loaded.space;
        let total: u64 = space.steps().iter().map(|step| u64::from(step.tasks)).sum();
        if total > MOST_TASKS {
            bail!("the sweep has {total} tasks, and at most {MOST_TASKS} can be simulated");
        }
        if self.choices.has_filter() {
            bail!("`simulate` takes the whole sweep; narrow it with -p instead of --only");
        }
        let (pools, hosts) = if self.hosts.is_empty() { real(pools(&loaded)?) } else { described(&self.hosts) };
        let mut tasks = Tasks::new(loaded.open()?, pools);
        let mut scenario = Scenario::new(step_plans(&mut tasks)?, hosts, self.seed);
        (scenario.links, scenario.policy) = (space.links().to_vec(), space.spec().policy.clone());
        (scenario.stalls, scenario.signs, scenario.keep_going) = (self.stalls, self.signs, true);
        let evidence = self.evidence(&mut scenario, &tasks)?;
        for step in &mut scenario.steps {
            step.pure |= self.pure;
            step.past.retain(|_| !self.fresh);
        }

        let runs = self.runs.unwrap_or(if total <= SMALL { 3 } else { 1 });
        let (mut rows, mut ideal, mut origins) = (Vec::<Row>::new(), 0.0, String::new());
        for seed in (0..runs).map(|run| self.seed.wrapping_add(run)) {
            let mut sweep = Drawn::new(&mut tasks, &evidence, seed).map_err(|step| {
                let name = &space.steps()[step.index()].name;
                anyhow!("nothing is known of how long `{name}` takes: run a few of its tasks, give it an `estimate`, or pass --times")
            })?;
            scenario.seed = seed;
            ideal += scenario.ideal(&mut sweep) / runs as f64;
            origins =
                words::some_of(sweep.origins.iter().map(|(origin, count)| format!("{count} {}", source(*origin))));
            for (place, (name, summary)) in self.contest(&scenario, &mut sweep).into_iter().enumerate() {
                if place == rows.len() {
                    rows.push(Row { scheduler: name, seconds: Some(0.0), ..Row::default() });
                }
                rows[place].add(&summary, total, runs as f64);
            }
        }
        if self.json {
            return super::print(format!(
                "{:#}\n",
                serde_json::json!({"tasks": total, "runs": runs, "ideal_seconds": ideal, "schedulers": rows})
            ));
        }
        let cores: u64 = scenario.hosts.iter().map(|host| u64::from(host.capacity.cores)).sum();
        let (size, hosts) = (words::count(total, "task"), words::count(scenario.hosts.len() as u64, "resource"));
        let heading = ["scheduler", "time", "of ideal", "replicas", "won", "core time", "waste", "not done"];
        let table = grid(&heading, rows.iter().map(|row| row.cells(ideal)));
        let note = if scenario.steps.iter().any(|step| step.pure) {
            ""
        } else {
            "no step is pure, so nothing is replicated; --pure shows what that would change\n"
        };
        super::print(format!(
            "{size} on {hosts} with {}, over {}\nrun times: {origins}\nideal: {}\n\n{table}{note}",
            words::count(cores, "core"),
            words::count(runs, "run"),
            time(Some(ideal)),
        ))
    }

    /// What is known of each step's run times. Real resources get the slowness that they have shown.
    fn evidence(&self, scenario: &mut Scenario, tasks: &Tasks) -> Result<Vec<Evidence>> {
        let mut scheduler = scenario.scheduler();
        scheduler.fit_now();
        let steps = || (0..scenario.steps.len() as u16).map(StepId);
        for (id, host) in (0..).map(ResourceId).zip(&mut scenario.hosts).filter(|_| self.hosts.is_empty()) {
            let paces = steps().filter_map(|step| scheduler.pace(step, id));
            host.slowness = paces.max_by_key(|pace| pace.attempts).map_or(1.0, |pace| pace.slowness);
        }
        let named = tasks.sweep.space.steps().iter().zip(&scenario.steps);
        let named: Vec<_> = named.map(|(step, plan)| (step.name.as_str(), plan.columns.as_slice())).collect();
        let tables = match &self.times {
            Some(path) => Measurements::read(&Source::read(path)?, &named)?,
            None => named.iter().map(|_| None).collect(),
        };
        let evidence = |(step, measurements): (StepId, _)| Evidence {
            tasks: scenario.steps[step.index()].tasks,
            measurements,
            description: scheduler.description(step).clone(),
        };
        Ok(steps().zip(tables).map(evidence).collect())
    }

    fn contest(&self, scenario: &Scenario, sweep: &mut impl Sweep) -> Vec<(String, Summary)> {
        let mut results = vec![("Sweepstake".to_owned(), scenario.run(sweep))];
        if self.alone {
            return results;
        }
        let policy = &scenario.policy;
        let strategies = [
            ("single", Descriptions::Single),
            ("multiple", Descriptions::Multiple),
            ("mutating", Descriptions::Mutating),
        ];
        let others = strategies.into_iter().filter(|(_, descriptions)| *descriptions != policy.descriptions);
        let variants = others
            .map(|(name, descriptions)| (format!("descriptions={name}"), Policy { descriptions, ..policy.clone() }));
        let replicas = if policy.replicas == 0 { Policy::default().replicas } else { 0 };
        for (name, policy) in
            [(format!("replicas={replicas}"), Policy { replicas, ..policy.clone() })].into_iter().chain(variants)
        {
            results.push((format!("with {name}"), Scenario { policy, ..scenario.clone() }.run(sweep)));
        }
        results.extend(RIVALS.map(|(name, rule)| (name.to_owned(), scenario.run_rival(rule, sweep))));
        results
    }
}

fn real(pools: Vec<Pool>) -> (Vec<Pool>, Vec<Host>) {
    let hosts = pools.iter().map(|pool| Host { capacity: pool.capacity, ..Host::with_cores(0) }).collect();
    (pools, hosts)
}

fn described(groups: &[HostGroup]) -> (Vec<Pool>, Vec<Host>) {
    let members = groups.iter().flat_map(|group| std::iter::repeat_n(group, group.count as usize));
    let pool = |(place, group): (usize, &HostGroup)| {
        let (name, host) = (group.name.clone().unwrap_or_else(|| "simulated".into()), format!("simulated-{place}"));
        let capacity = group.host.capacity;
        (Pool { name, host, capacity, ..Pool::default() }, group.host.clone())
    };
    members.enumerate().map(pool).unzip()
}

fn source(origin: Origin) -> &'static str {
    match origin {
        Origin::Measured => "from the table",
        Origin::Interpolated => "predicted from the table",
        Origin::Learned => "predicted from earlier runs",
        Origin::Estimated => "from `estimate`",
    }
}

fn time(seconds: Option<f64>) -> String {
    seconds.filter(|seconds| seconds.is_finite()).map_or("never ends".into(), words::duration)
}

impl Row {
    fn add(&mut self, summary: &Summary, tasks: u64, runs: f64) {
        self.seconds = self.seconds.zip(summary.seconds).map(|(sum, seconds)| sum + seconds / runs);
        self.replicas += summary.replicas as f64 / runs;
        self.replicas_won += summary.replicas_won as f64 / runs;
        self.core_seconds += summary.used / runs;
        self.waste += summary.waste() / runs;
        self.tasks_not_done += (tasks - summary.done) as f64 / runs;
    }

    fn cells(&self, ideal: f64) -> [String; 8] {
        let if_ended = |text: String| if self.seconds.is_some() { text } else { String::new() };
        [
            self.scheduler.clone(),
            time(self.seconds),
            self.seconds
                .filter(|_| self.tasks_not_done == 0.0)
                .map_or(String::new(), |seconds| format!("{:.2}", seconds / ideal)),
            format!("{:.0}", self.replicas),
            format!("{:.0}", self.replicas_won),
            if_ended(words::duration(self.core_seconds)),
            if_ended(format!("{:.1}%", self.waste * 100.0)),
            format!("{:.0}", self.tasks_not_done.ceil()),
        ]
    }
}
