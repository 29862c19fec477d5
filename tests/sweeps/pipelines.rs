//! Steps that need other steps.

use crate::project::*;

const SQUARES: &str = r#"
parameters: {base: [2, 3], power: 1..2}
steps:
  store:
    per: [base]
    run: echo store >> $TRAIL; echo {{base}} > {{out}}/base
  raise:
    needs: [store]
    run: echo raise >> $TRAIL; echo y=$(( $(cat {{store.out}}/base) ** {{power}} ))
    metrics: {y: 'y=(\d+)'}
  gather:
    per: []
    needs: [raise]
    run: echo gather >> $TRAIL; cut -d, -f1-3 {{raise.table}} > {{out}}/table
"#;

fn gathered(project: &Project) -> String {
    results(&project.rows(&["--step", "gather"]), "table").concat()
}

fn runs_of(project: &Project) -> [usize; 3] {
    ["store", "raise", "gather"].map(|step| project.trail().iter().filter(|line| *line == step).count())
}

#[test]
fn a_gather_sees_old_and_new_results_together() {
    let project = Project::new(SQUARES);
    project.run(0, &[]);
    project.edit("1..2", "1..3");
    assert_mentions(&project.run(2, &[]), &["1 result of `gather`", "needs"]);
    project.run(0, &["--stale", "rerun"]);
    assert_eq!(gathered(&project), "base,power,y\n2,1,2\n2,2,4\n2,3,8\n3,1,3\n3,2,9\n3,3,27\n");
    assert_eq!(runs_of(&project), [2, 6, 2]);
    assert_mentions(&project.run(0, &[]), &["nothing to do"]);
}

#[test]
fn a_gather_that_was_kept_stays_kept_when_the_new_tasks_finish() {
    let project = Project::new(SQUARES);
    project.run(0, &[]);
    project.edit("1..2", "1..3");
    assert_mentions(&project.run(0, &["--stale", "keep"]), &["`gather` is kept as it was", "--redo --step gather"]);
    std::fs::remove_dir_all(project.folder.join("s.sweep/cache")).unwrap();
    project.run(0, &[]);
    assert_eq!(runs_of(&project), [2, 6, 1]);
}

#[test]
fn staleness_flows_downstream_even_after_a_partial_rerun() {
    let project = Project::new(SQUARES);
    project.run(0, &[]);
    project.edit("echo {{base}} >", "echo 1{{base}} >");
    assert_mentions(&project.run(2, &[]), &["7 results"]);
    project.run(0, &["--stale", "rerun", "--only", "base == 2 and power == 1"]);
    let statuses = column(&project.rows(&["--step", "raise"]), "task_status");
    assert_eq!(statuses, ["done", "stale", "stale", "stale"]);
    project.run(0, &["--stale", "rerun"]);
    assert_eq!(gathered(&project), "base,power,y\n2,1,12\n2,2,144\n3,1,13\n3,2,169\n");
}

#[test]
fn a_failure_skips_what_needs_it_and_nothing_else() {
    let project = Project::new(&SQUARES.replace("echo store >> $TRAIL", "test {{base}} = 2"));
    project.run(1, &[]);
    assert_eq!(project.column("task_status"), ["done", "failed", "done", "done", "skipped", "skipped", "skipped"]);
    assert_mentions(&project.call(&["explain", "s.yaml", "--step", "gather"]), &["skipped", "raise base=3"]);
}

#[test]
fn a_task_starts_when_its_own_needs_are_done() {
    let project = Project::new(
        "parameters: {n: [1, 2]}
steps:
  first: {run: 'test {{n}} = 1 || until test -e second-ran; do sleep 0.02; done', timeout: 30s}
  second: {needs: [first], run: touch second-ran}",
    );
    project.run(0, &["-j", "2"]);
}

#[test]
fn a_chain_hands_its_folder_along() {
    let project = Project::new(
        "parameters: {t: [c, a, b]}
chain: t
run: |
  if test -n {{previous.out}}; then cp {{previous.out}}/path {{out}}; fi
  printf {{t}} >> {{out}}/path",
    );
    project.run(0, &["-j", "3"]);
    assert_eq!(results(&project.rows(&[]), "path"), ["c", "ca", "cab"]);
}

#[test]
fn a_program_that_a_step_builds_is_not_stale_for_having_been_built() {
    let project = Project::new(
        r#"
parameters: {n: [1, 2]}
steps:
  build: {per: [], run: "printf '#!/bin/sh\\necho one' > tool; chmod +x tool"}
  use: {needs: [build], run: './tool {{n}}'}
"#,
    );
    project.run(0, &[]);
    project.edit("echo one", "echo two");
    project.run(0, &["--stale", "rerun"]);
    assert_eq!(project.column("task_status"), ["done"; 3]);
}

#[test]
fn a_gather_is_stale_when_its_table_would_differ() {
    let project = Project::new(SQUARES);
    project.run(0, &[]);
    project.edit(r"y=(\d+)", r"y=(\d)");
    assert_mentions(&project.run(2, &[]), &["1 result"]);
}

#[test]
fn kills_during_a_rerun_never_mix_old_results_with_new() {
    let project = Project::new(&SQUARES.replace("1..2", "1..8"));
    project.run(0, &[]);
    project.edit("echo {{base}} >", "echo 1{{base}} >");
    let mut random = fastrand::Rng::with_seed(3);
    while project.stats()["tasks"]["done"].as_u64() < Some(12) {
        let goal = project.trail().len() + random.usize(1..4);
        let _run = project.start(&["--stale", "rerun"]);
        until("some more have begun", || project.trail().len() >= goal);
    }
    project.run(0, &["--stale", "rerun"]);
    let row = |base: u64, power| format!("{},{power},{}\n", base - 10, base.pow(power));
    let rows = [12, 13].into_iter().flat_map(|base| (1..=8).map(move |power| row(base, power)));
    assert_eq!(gathered(&project), format!("base,power,y\n{}", rows.collect::<String>()));
}
