//! Descriptions of made-up jobs whose truth is known.

use fastrand::Rng;
use serde_json::Value;

use super::*;
use crate::facts::{Access, FileUse, Sample, Trace, Usage};

const MIB: u64 = 1 << 20;

/// A job with a size, a kind and a seed, being described.
struct Study {
    description: Description,
    random: Rng,
    runs: u64,
}

fn point(n: f64, kind: &str) -> Vec<Feature> {
    vec![Feature::Number(n), Feature::of(kind), Feature::Number(1.0)]
}

fn cost(n: f64, kind: &str) -> f64 {
    n * n * if kind == "a" { 1.0 } else { 3.0 }
}

impl Study {
    fn new(strategy: Strategy) -> Study {
        let columns = ["n", "kind", "seed"].map(String::from).into();
        Study { description: Description::new(columns, strategy), random: Rng::with_seed(7), runs: 0 }
    }

    /// A run at a random point with 5% of noise, as `alter` leaves it.
    fn draw(&mut self, alter: &impl Fn(&mut Run, f64, &str, &mut Rng)) -> Run {
        let (n, kind) = (f64::from(1 << self.random.u8(..5)), ["a", "b"][self.random.usize(..2)]);
        let noise = 0.1 * ((0..3).map(|_| self.random.f64()).sum::<f64>() - 1.5);
        let (mut features, seconds) = (point(n, kind), cost(n, kind) * noise.exp());
        features[2] = Feature::Number(self.random.u8(1..6).into());
        self.runs += 1;
        let mut run = Run { key: self.runs, features, seconds, finished: true, ..Run::default() };
        alter(&mut run, n, kind, &mut self.random);
        run
    }

    fn run(&mut self, count: usize, alter: impl Fn(&mut Run, f64, &str, &mut Rng)) {
        for _ in 0..count {
            let run = self.draw(&alter);
            self.description.learn(&[run]);
        }
    }

    fn time(&self, n: f64, kind: &str) -> Lifetime {
        self.description.time(&point(n, kind)).unwrap()
    }

    #[track_caller]
    fn expects(&self, n: f64, kind: &str, seconds: f64) {
        let predicted = self.time(n, kind).median();
        assert!((predicted / seconds).ln().abs() < 0.15, "{predicted} for {seconds} at {n} {kind}");
    }

    fn portrait(&self) -> Value {
        serde_json::to_value(self.description.portrait()).unwrap()
    }

    fn kinds(&self) -> Vec<Value> {
        let kinds = self.portrait()["kinds_of_run"].as_array().unwrap().clone();
        kinds.into_iter().filter(|kind| kind["share"].as_f64() > Some(0.0)).collect()
    }
}

fn plainly(_: &mut Run, _: f64, _: &str, _: &mut Rng) {}

/// Gives a run nine samples, and its totals, from what it has used at each share of its time.
fn watch(run: &mut Run, used: impl Fn(f64) -> Usage) {
    let usage = |share: f64| Usage { seconds: share * run.seconds, ..used(share) };
    let sample = |tenth| usage(f64::from(tenth) / 10.0);
    let samples =
        (1..10).map(sample).map(|usage| Sample { usage, memory: usage.peak_memory, progress: None }).collect();
    (run.usage, run.trace) = (Some(usage(1.0)), Trace { samples, files: Vec::new() });
}

#[test]
fn nothing_is_predicted_until_a_run_has_finished_and_then_with_doubt() {
    let mut study = Study::new(Strategy::Mutating);
    study.run(2, |run, _, _, _| run.finished = false);
    assert!(study.description.time(&point(1.0, "a")).is_none());
    assert!(study.description.memory(&point(1.0, "a"), None).is_none());
    study.run(1, plainly);
    let span = study.time(100.0, "c").span();
    assert!(span.high / span.low > 4.0, "{span:?}");
}

#[test]
fn a_power_law_is_followed_between_and_beyond_the_grid_and_named() {
    let mut study = Study::new(Strategy::Mutating);
    study.run(40, plainly);
    study.expects(6.0, "a", 36.0);
    study.expects(24.0, "b", cost(24.0, "b"));
    let drivers = study.portrait()["seconds"]["driven_by"].as_array().unwrap().clone();
    assert_eq!(drivers.iter().map(|driver| driver["parameter"].as_str().unwrap()).collect::<Vec<_>>(), ["n", "kind"]);
    assert!((drivers[0]["power"].as_f64().unwrap() - 2.0).abs() < 0.05);
    assert_eq!(study.kinds().len(), 1);
}

#[test]
fn the_interval_holds_eight_runs_in_ten() {
    let held_of_200 = |seed| {
        let mut study = Study { random: Rng::with_seed(seed), ..Study::new(Strategy::Mutating) };
        study.run(70, plainly);
        let unseen: Vec<Run> = (0..200).map(|_| study.draw(&plainly)).collect();
        let survival = |run: &Run| study.description.time(&run.features).unwrap().survival(run.seconds);
        unseen.iter().filter(|run| (0.1..0.9).contains(&survival(run))).count()
    };
    let held: usize = (0..5).map(held_of_200).sum();
    assert!((720..880).contains(&held), "{held} of 1000");
}

#[test]
fn stalls_form_a_member_of_their_own_and_lengthen_no_point() {
    let mut study = Study::new(Strategy::Mutating);
    study.run(80, |run, _, _, random| run.seconds *= if random.f64() < 0.12 { 8.0 + 17.0 * random.f64() } else { 1.0 });
    for n in [1.0, 4.0, 16.0] {
        study.expects(n, "b", cost(n, "b"));
        assert!(study.time(n, "b").quantile(0.99) < 1.6 * cost(n, "b"));
    }
    assert!(study.kinds()[1]["time_factor"].as_f64() > Some(8.0), "{}", study.portrait());
}

#[test]
fn a_lower_bound_raises_a_prediction_until_the_run_ends() {
    let mut study = Study::new(Strategy::Mutating);
    study.run(20, plainly);
    let before = study.time(4.0, "new").median();
    let run = Run { key: 999, features: point(4.0, "new"), seconds: 2.0 * before, ..Run::default() };
    study.description.learn(std::slice::from_ref(&run));
    assert!(study.time(4.0, "new").median() > 1.7 * before);
    assert!((study.description.time_without(999).unwrap().median() / before - 1.0).abs() < 0.1);
    study.description.learn(&[Run { finished: true, ..run }]);
    study.expects(4.0, "new", 2.0 * before);
}

#[test]
fn only_a_mutating_description_follows_a_change_and_only_where_it_happened() {
    for strategy in [Strategy::Single, Strategy::Multiple, Strategy::Mutating] {
        let mut study = Study::new(strategy);
        study.run(70, plainly);
        study.run(22, |run, _, kind, _| run.seconds *= if kind == "a" { 5.0 } else { 1.0 });
        study.expects(8.0, "b", cost(8.0, "b"));
        let follows = [1.0, 4.0, 16.0].iter().all(|&n| (study.time(n, "a").median() / cost(n, "a") - 5.0).abs() < 0.6);
        assert_eq!(follows, strategy == Strategy::Mutating, "{strategy:?}");
        let history = study.portrait()["kinds_of_run"].to_string();
        match strategy {
            Strategy::Single => assert!(study.kinds().len() == 1 && history.contains("widened"), "{history}"),
            Strategy::Multiple => assert!(study.kinds().len() >= 2, "{history}"),
            Strategy::Mutating => {
                assert!(history.contains("where kind is") && history.contains("retired"), "{history}")
            }
        }
    }
}

#[test]
fn a_corner_that_was_always_different_is_no_change() {
    let mut description = Description::new(["n", "kind", "mode"].map(String::from).into(), Strategy::Mutating);
    let features = |n: f64, kind, mode| vec![Feature::Number(n), Feature::of(kind), Feature::of(mode)];
    let mut random = Rng::with_seed(1);
    for key in 0..128 {
        // The corner is seen three times as if by accident, and then in a run of its own.
        let is_corner = matches!(key, 100 | 106 | 112 | 120..);
        let (kind, mode) = if is_corner { ("a", "x") } else { [("a", "y"), ("b", "x"), ("b", "y")][random.usize(..3)] };
        let n = f64::from(random.u8(1..17));
        let seconds = n * if is_corner { 0.3 } else { 1.0 } * (1.0 + 0.004 * random.f64());
        description.learn(&[Run { key, features: features(n, kind, mode), seconds, finished: true, ..Run::default() }]);
    }
    for (kind, mode, seconds) in [("a", "x", 2.4), ("a", "y", 8.0), ("b", "x", 8.0)] {
        let predicted = description.time(&features(8.0, kind, mode)).unwrap().median();
        assert!((predicted / seconds).ln().abs() < 0.1, "{predicted} for {seconds} at {kind} {mode}");
    }
}

#[test]
fn two_ways_of_running_are_split_and_a_running_attempt_is_matched_to_one() {
    let mut study = Study::new(Strategy::Mutating);
    // At random, a run finds its data cached, or else waits for the disk and takes twice as long.
    study.run(80, |run, _, _, random| {
        let (factor, busy) = if random.bool() { (1.0, 1.0) } else { (2.0, 0.5) };
        run.seconds *= factor;
        run.usage = Some(Usage { seconds: run.seconds, cpu_seconds: busy * run.seconds, ..Usage::default() });
    });
    assert_eq!(study.kinds().len(), 2, "{}", study.portrait());
    for (cpu_seconds, expected) in [(5.0, 16.0), (2.5, 32.0)] {
        let sample = Sample { usage: Usage { seconds: 5.0, cpu_seconds, ..Usage::default() }, ..Sample::default() };
        let predicted = study.description.time_of_running(&point(4.0, "a"), &sample).unwrap().median();
        assert!((predicted / expected).ln().abs() < 0.25, "{predicted} for {expected}");
    }
}

#[test]
fn a_member_whose_times_fall_into_two_clusters_splits_and_both_are_predicted() {
    let mut study = Study::new(Strategy::Mutating);
    study.run(100, |run, _, _, random| run.seconds *= if random.bool() { 2.2 } else { 1.0 });
    assert!(study.portrait().to_string().contains("split from member"), "{}", study.portrait());
    let time = study.time(4.0, "a");
    let between = time.survival(16.0 * 1.35) - time.survival(16.0 * 1.65);
    assert!(between < 0.12 && (0.3..0.7).contains(&time.survival(24.0)), "{time:?}");
}

#[test]
fn members_are_chosen_by_the_parameters() {
    let mut study = Study::new(Strategy::Multiple);
    study.run(40, |run, _, kind, _| {
        let cpu_seconds = if kind == "a" { run.seconds } else { 0.0 };
        run.usage = Some(Usage { seconds: run.seconds, cpu_seconds, ..Usage::default() });
    });
    let kinds = study.kinds();
    assert_eq!(kinds.len(), 2, "{kinds:?}");
    assert!(kinds.iter().all(|kind| kind["usual_where"][0].as_str().unwrap().starts_with("kind is")), "{kinds:?}");
}

#[test]
fn remembered_runs_serve_at_once_and_give_way_within_a_few_runs() {
    let mut remembering = Study::new(Strategy::Multiple);
    let past: Vec<Run> = (0..60).map(|_| remembering.draw(&|run, _, _, _| run.remembered = true)).collect();
    remembering.description.learn(&past);
    remembering.expects(8.0, "a", 64.0);
    let fork = || Study { description: remembering.description.clone(), random: Rng::with_seed(1), runs: 100 };
    for factor in [0.1, 1.4, 12.0] {
        let mut study = fork();
        study.run(3, |run, _, _, _| run.seconds *= factor);
        study.expects(8.0, "a", 64.0 * factor);
        // The scheduler sends runs again when it revises a resource's speed.
        study.description.learn(&past);
        study.expects(8.0, "a", 64.0 * factor);
    }
    let mut study = fork();
    study.run(12, |run, n, _, _| run.seconds = 30.0 / n);
    study.description.learn(&past);
    study.expects(8.0, "a", 30.0 / 8.0);
    assert_eq!(study.portrait()["remembered_runs"], 0);
}

#[test]
fn memory_is_reserved_closely_on_a_new_grid_and_rises_after_running_out() {
    let mut description = Description::new(vec!["mb".into(), "seed".into()], Strategy::Mutating);
    let run = |key: u64| {
        let mb = [20, 100, 400][key as usize / 4];
        let usage = Some(Usage { seconds: 1.0, peak_memory: (mb + 8) * MIB + key * 9000, ..Usage::default() });
        let features = vec![Feature::Number(mb as f64), Feature::Number((key % 4) as f64)];
        Run { key, features, seconds: 1.0, finished: true, remembered: true, usage, ..Run::default() }
    };
    description.learn(&(0..12).map(run).collect::<Vec<_>>());
    let reserve =
        |mb: u64, above| description.memory(&[Feature::Number(mb as f64), Feature::Number(1.0)], above).unwrap();
    for mb in [30, 100, 300, 800] {
        let ratio = reserve(mb, None) as f64 / ((mb + 8) * MIB) as f64;
        assert!((1.0..1.6).contains(&ratio), "{ratio} at {mb}");
    }
    assert!(reserve(30, Some(500 * MIB)) >= 1000 * MIB);
}

#[test]
fn progress_is_read_from_whichever_counter_moves_with_the_work() {
    let mut study = Study::new(Strategy::Mutating);
    // It loads its input at once, idles, and prints ever faster.
    let used =
        |n: f64, share: f64| Usage { read: MIB, output: (1000.0 * n * share * share) as u64, ..Usage::default() };
    study.run(25, |run, n, _, _| watch(run, |share| used(n, share)));
    for share in [0.3, 0.8] {
        let sample = Sample { usage: Usage { seconds: 1e4, ..used(8.0, share) }, ..Sample::default() };
        let progress = study.description.progress(&point(8.0, "a"), &sample).unwrap();
        assert!((progress.share - share).abs() < 0.06 && progress.doubt < 0.12, "{progress:?} for {share}");
    }
    let signs = study.description.signs();
    assert_eq!(signs, Signs { prints: true, longest_silence: Some(0.0), ..Signs::default() });
}

#[test]
fn a_busy_program_shows_progress_by_its_cpu_time_and_a_sleeping_one_shows_none() {
    for busy in [true, false] {
        let mut study = Study::new(Strategy::Mutating);
        study.run(25, |run, _, _, _| {
            let seconds = run.seconds;
            watch(run, |share| Usage { cpu_seconds: if busy { share * seconds } else { 0.001 }, ..Usage::default() });
        });
        let usage = Usage { seconds: 500.0, cpu_seconds: if busy { 16.0 } else { 0.001 }, ..Usage::default() };
        let progress = study.description.progress(&point(8.0, "a"), &Sample { usage, ..Sample::default() });
        assert_eq!(progress.map(|progress| (progress.share - 0.25).abs() < 0.05), busy.then_some(true), "{progress:?}");
        assert_eq!(study.description.signs().computes, busy);
    }
}

#[test]
fn file_access_and_the_memory_curve_are_portrayed() {
    let mut study = Study::new(Strategy::Mutating);
    study.run(25, |run, n, kind, _| {
        watch(run, |share| Usage { peak_memory: (share * 1e9) as u64, ..Usage::default() });
        let (path, size) = (format!("{kind}/mesh{n}.dat"), n as u64 * MIB);
        run.trace.files.push(FileUse { path, size, read: 3 * size, access: Access::Repeated });
    });
    let portrait = study.portrait();
    assert_eq!(portrait["memory_curve"][1], 0.4);
    let file = &portrait["files"][0];
    assert_eq!((&file["path"], &file["access"]["repeated"]), (&"{{kind}}/mesh*.dat".into(), &1.0.into()));
    assert_eq!(file["read_mib"]["driven_by"][0]["power"], 1.0);
}

#[test]
fn absurd_runs_never_give_absurd_answers() {
    let mut random = Rng::with_seed(3);
    let numbers = [0.0, -1.0, 1e-300, 1e300, -1e308, 1.0, 2.0, f64::NAN, f64::INFINITY];
    for strategy in [Strategy::Single, Strategy::Multiple, Strategy::Mutating] {
        let mut description = Description::new(vec!["x".into(), "y".into()], strategy);
        for _ in 0..120 {
            let mut number = || numbers[random.usize(..numbers.len())];
            let features = vec![Feature::Number(number()), Feature::of(&number().to_string())];
            let usage =
                Usage { seconds: number(), cpu_seconds: number(), peak_memory: number() as u64, ..Usage::default() };
            let (seconds, doubt) = (number(), number());
            let (key, finished, remembered) = (random.u64(..40), random.bool(), random.bool());
            let run = Run { key, features, seconds, finished, doubt, remembered, usage: Some(usage), ..Run::default() };
            description.learn(std::slice::from_ref(&run));
            let median = description.time(&run.features).map_or(1.0, |time| time.median());
            assert!(median > 0.0 && median.is_finite(), "{median} after {run:?}");
            assert!(description.memory(&run.features, Some(9)).is_none_or(|bytes| bytes > 9));
        }
        description.portrait();
    }
}

#[test]
fn a_flood_of_short_runs_is_thinned_and_the_window_stays_bounded() {
    let mut description = Description::new(vec![], Strategy::Mutating);
    let run = |key| Run { key, seconds: 1e-4 * (1.0 + (key % 7) as f64 / 50.0), finished: true, ..Run::default() };
    description.learn(&(0..30_000).map(run).collect::<Vec<_>>());
    assert_eq!((description.portrait().runs, description.time.entries().len()), (30_000, 256));
    assert!((description.time(&[]).unwrap().median() / 1.06e-4 - 1.0).abs() < 0.03);
}
