//! Steps, `per`, `needs` and `chain`.

use sweepstake::facts::{Retries, StepId};
use sweepstake::space::{Places, Reference, Space};

use crate::{load, load_with, points, task};

const PIPELINE: &str = "
parameters: {n: [2, 3], seed: 1..3}
steps:
  total: {per: [], needs: solve, run: 'sum {{solve.table}}'}
  solve: {needs: [mesh], run: 'solve {{mesh.out}}/m {{seed}}'}
  mesh: {per: [n], run: 'mesh {{n}}'}
";

/// For each task of a link's later step, the tasks that it waits for.
fn waits(space: &Space, link: usize) -> Vec<Vec<u32>> {
    let link = &space.links()[link];
    let sources = |index| link.group_of_target(index).map_or(Vec::new(), |group| link.sources(group).collect());
    (0..space.steps()[link.to.index()].tasks).map(sources).collect()
}

fn shown(space: &Space, step: u16, index: u32) -> String {
    space.bind(task(step, index)).invocation(&Places::unknown()).unwrap().shown
}

#[test]
fn needed_steps_come_first_and_tasks_wait_only_for_their_own() {
    let space = load(PIPELINE);
    let steps: Vec<_> = space.steps().iter().map(|step| (step.name.as_str(), step.tasks, step.uses_out)).collect();
    assert_eq!(steps, [("mesh", 2, true), ("solve", 6, false), ("total", 1, false)]);
    assert_eq!(waits(&space, 0), [[0], [0], [0], [1], [1], [1]]);
    assert_eq!(waits(&space, 1), [[0, 1, 2, 3, 4, 5]]);
    assert_eq!(space.steps()[2].references, [Reference::Table(StepId(1))]);
}

#[test]
fn references_are_filled_at_launch_and_shown_as_typed_before() {
    let space = load(PIPELINE);
    let places =
        Places { out: "", checkpoint: "", cores: 1, upstream: &[(Reference::Out(StepId(0)), "/r/a b".into())] };
    assert_eq!(space.bind(task(1, 4)).invocation(&places).unwrap().argv.unwrap(), ["solve", "/r/a b/m", "2"]);
    assert_eq!(shown(&space, 1, 4), "solve {{mesh.out}}/m 2");
}

#[test]
fn a_task_keeps_its_identity_when_other_parameters_grow() {
    let grown = load(&PIPELINE.replace("1..3", "0..9"));
    assert_eq!(load(PIPELINE).bind(task(0, 1)).id(), grown.bind(task(0, 1)).id());
}

#[test]
fn a_step_sees_what_is_constant_within_its_tasks() {
    let text =
        "table: t.csv\nparameters: {k: 5, seed: 1..2}\nderive: {big: upper(name), odd: seed % 2}\nper: name\nrun: ";
    let with = |run: &str| load_with(&format!("{text}{run}"), &[("t.csv", "name,path\na,x\nb,y\n")]);
    assert_eq!(points(&with("x"), 0), ["name=a big=A", "name=b big=B"]);
    assert_eq!(points(&with("x {{path}}"), 0), ["name=a path=x big=A", "name=b path=y big=B"]);
    assert_eq!(shown(&with("x {{args()}}"), 0, 1), "x --name=b --path=y --k=5");
    assert_eq!(with("x").bind(task(0, 0)).id(), with("x {{args()}}").bind(task(0, 0)).id());
}

#[test]
fn per_may_name_a_derived_value() {
    let space = load("parameters: {i: 1..5}\nderive: {odd: i % 2}\nrun: x\nsteps: {a: , b: {per: odd, needs: a}}");
    assert_eq!(points(&space, 1), ["odd=1", "odd=0"]);
    assert_eq!(waits(&space, 0), [vec![0, 2, 4], vec![1, 3]]);
}

#[test]
fn steps_with_crossing_parameters_match_on_those_they_share() {
    let space =
        load("parameters: {n: 1..2, a: 1..2, b: 1..2}\nrun: x\nsteps: {s: {per: [n, a]}, t: {per: [n, b], needs: s}}");
    assert_eq!(waits(&space, 0), [[0, 1], [0, 1], [2, 3], [2, 3]]);
}

#[test]
fn a_chain_runs_along_its_parameter_past_filtered_points() {
    let space =
        load("parameters: {T: 3..1 by -1, k: [a, b]}\nwhere: T != 2 or k == 'a'\nchain: T\nrun: x {{previous.out}}");
    assert_eq!(waits(&space, 0), [vec![], vec![], vec![0], vec![2], vec![1]]);
    assert!(space.steps()[0].uses_out);
    let first =
        space.bind(task(0, 0)).invocation(&Places { out: "/o", checkpoint: "", cores: 1, upstream: &[] }).unwrap();
    assert_eq!(first.argv.unwrap(), ["x", ""]);
}

#[test]
fn zipped_values_move_along_a_chain() {
    let space = load("parameters: {T: [3, 2, 1], dt: [a, b, c]}\nzip: [[T, dt]]\nchain: T\nrun: x");
    assert_eq!(waits(&space, 0), [vec![], vec![0], vec![1]]);
}

#[test]
fn top_level_keys_are_defaults() {
    let space = load(
        "parameters: {T: 1..2}\npure: true\nretries: 2\nenv: {A: 1, B: 2}\nneeds: build\nchain: T\n\
         steps: {use: {run: u, env: {B: 3}, retries: never}, build: {run: b, per: [], pure: false}}",
    );
    let steps: Vec<_> = space.steps().iter().map(|step| (step.name.as_str(), step.pure, step.retries)).collect();
    assert_eq!(steps, [("build", false, Retries::UpTo(2)), ("use", true, Retries::Never)]);
    let env = space.bind(task(1, 0)).invocation(&Places::unknown()).unwrap().env;
    assert_eq!(env, [("A".into(), "1".into()), ("B".into(), "3".into())]);
    assert_eq!(space.links().iter().map(|link| (link.from.0, link.to.0)).collect::<Vec<_>>(), [(0, 1), (1, 1)]);
}

#[test]
fn a_filter_passes_over_steps_that_lack_its_names() {
    let space = load(PIPELINE);
    let verdicts =
        |text| [0, 1, 2].map(|step| space.bind(task(step, 0)).matches(&space.filter(text).unwrap()).unwrap());
    assert_eq!(verdicts("n == 2"), [Some(true), Some(true), None]);
    assert_eq!(verdicts("seed > 1"), [None, Some(false), None]);
    assert_eq!(verdicts("step == 'total'"), [Some(false), Some(false), Some(true)]);
}
