//! A sweep that goes well.

use crate::project::*;

#[test]
fn a_grid_gives_a_row_for_each_point_with_its_metrics() {
    let project = Project::new(
        r#"
parameters: {w: [2, 5], h: 1..2}
metrics: {edge: 'edge (\d+)'}
run: |
  echo edge 0; echo edge $(( 2 * ({{w}} + {{h}}) ))
  echo '{"area":' $(( {{w}} * {{h}} )) '}'
"#,
    );
    project.run(0, &[]);
    assert_eq!(project.column("area"), ["2", "4", "5", "10"]);
    assert_eq!(project.column("edge"), ["6", "8", "12", "14"]);
    assert_eq!(project.stats()["tasks"]["done"], 4);
    assert_mentions(&project.call(&["status", "s.yaml"]), &["complete", "4 of 4 done"]);
}

#[test]
fn values_reach_the_command_as_typed_and_never_as_code() {
    let project = Project::new(
        r#"
parameters:
  v: [2.50, 007, no, 1e-3, "two  words", "o'clock", "$(touch ran)", "../..", "*"]
run: printf '%s,' {{v}} "{{v}}" '{{v}}' > {{out}}/seen
"#,
    );
    project.run(0, &[]);
    let typed = ["2.50", "007", "no", "1e-3", "two  words", "o'clock", "$(touch ran)", "../..", "*"];
    assert_eq!(results(&project.rows(&[]), "seen"), typed.map(|value| format!("{value},").repeat(3)));
    assert_eq!(project.folder.join("s.sweep/results").read_dir().unwrap().count(), typed.len());
    assert!(!project.folder.join("ran").exists());
}

#[test]
fn a_sweep_needs_no_file_and_resumes_like_any_other() {
    let project = Project::new("");
    project.write("job.sh", "echo $1 >> $TRAIL");
    project.call(&["run", "-p", "n=1,2", "--", "sh", "job.sh", "{{n}}"]);
    project.call(&["run", "-p", "n=1..3", "--", "sh", "job.sh", "{{n}}"]);
    assert_eq!(project.trail(), ["1", "2", "3"]);
    assert_eq!(column(&rows(&project.call(&["export"])), "n"), ["1", "2", "3"]);
}

#[test]
fn only_runs_a_part_and_readers_see_the_parameters_that_were_given() {
    let project = Project::new("parameters: {n: [1]}\nrun: echo {{n}} >> $TRAIL");
    project.run(0, &["-p", "n=1..4", "--only", "n % 2 == 0"]);
    assert_eq!(project.column("task_status"), ["pending", "done", "pending", "done"]);
    assert_mentions(&project.run(2, &["--only", "n > 9"]), &["--only"]);
}

#[test]
fn plan_shows_counts_and_commands_and_leaves_no_trace() {
    let project = Project::new("parameters: {n: 1..7}\nrun: echo {{n}} >> $TRAIL");
    assert_eq!(project.call(&["plan", "s.yaml", "--count"]), "7\n");
    assert_mentions(&project.call(&["plan", "s.yaml"]), &["echo 1 >> $TRAIL", "OMP_NUM_THREADS"]);
    assert!(project.trail().is_empty() && !project.folder.join("s.sweep").exists());
}

#[test]
fn what_one_sweep_taught_predicts_the_next() {
    let project = Project::new("parameters: {n: 1..6}\nrun: sleep 0.0{{n}}");
    assert_mentions(&project.call(&["plan", "s.yaml"]), &["predicted time: unknown"]);
    project.run(0, &[]);
    assert!(!project.call(&["plan", "s.yaml", "--dir", "next.sweep"]).contains("unknown"));
    let described: serde_json::Value = serde_json::from_str(&project.call(&["describe", "s.yaml", "--json"])).unwrap();
    assert!(described["run"]["resources"]["local"].is_object(), "{described}");
}

#[test]
fn resources_come_from_the_option_then_the_spec_then_the_configuration() {
    let project = Project::new("run: echo $SWEEPSTAKE_RESOURCE >> $TRAIL\n");
    project.write("../config/sweepstake/resources.yaml", "resources: {configured: {cores: 1}}");
    project.write("pools.yaml", "resources: {given: {cores: 1}}");
    project.run(0, &["--dir", "1.sweep"]);
    project.edit("run:", "resources: {first: {cores: 1}, second: {cores: 1}}\nrun:");
    project.run(0, &["--dir", "2.sweep", "--on", "second"]);
    project.run(0, &["--dir", "3.sweep", "--resources", "pools.yaml"]);
    assert_eq!(project.trail(), ["configured", "given", "second"]);
    assert_mentions(&project.run(2, &["--on", "third"]), &["third", "first, second"]);
}

#[test]
fn logs_are_those_of_the_picked_tasks() {
    let project = Project::new("parameters: {n: 1..3}\nrun: echo out {{n}}; echo err {{n}} > /dev/stderr");
    project.run(0, &[]);
    assert_eq!(project.call(&["logs", "s.yaml"]), "out 1\nout 2\nout 3\n");
    assert_eq!(project.call(&["logs", "s.sweep", "--only", "n == 2", "--stderr"]), "err 2\n");
}

#[test]
fn logs_follow_a_running_task_to_its_end() {
    let project = Project::new("run: echo before; until test -e go; do sleep 0.02; done; echo after");
    let run = project.start(&[]);
    until("the first line is shown", || project.call(&["logs", "s.yaml"]) == "before\n");
    let followed = project.outside("followed");
    let mut follower = project.command(&["logs", "s.yaml", "--follow"]);
    let mut follower = follower.stdout(std::fs::File::create(&followed).unwrap()).spawn().unwrap();
    until("the follower has caught up", || read(&followed) == "before\n");
    project.write("go", "");
    assert!(follower.wait().unwrap().success());
    assert_eq!((read(&followed).as_str(), run.status()), ("before\nafter\n", Some(0)));
}

#[test]
fn a_mistake_in_the_spec_is_located_and_nothing_runs() {
    let project = Project::new("parameters:\n  depth: [1]\nrun: echo {{dept}} >> $TRAIL");
    assert_mentions(&project.run(2, &[]), &["s.yaml:3", "depth"]);
    assert!(project.trail().is_empty() && !project.folder.join("s.sweep").exists());
}
