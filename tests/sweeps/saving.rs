//! Checkpoints from one attempt to the next, and from one run to the next.

use rustix::process::Signal;

use crate::project::*;

/// Its state is the list of the attempts that have worked on it. It runs until there is a file `finish`.
const RELAY: &str = r#"
run: |
  bash relay.sh {{checkpoint}} {{out}}; true
checkpoint: {grace: 50s}
metrics: {first: 'first=(\d+)'}
"#;
const SCRIPT: &str = r#"
[ -e $1/state ] || echo first=$SWEEPSTAKE_ATTEMPT
state="$(cat $1/state 2>/dev/null)$SWEEPSTAKE_ATTEMPT"
trap 'echo $state > $1/state; eval "$(cat $TRAIL.then 2>/dev/null)"; exit' USR1
echo "at $state"; sleep 0.1; echo $state >> $TRAIL
until [ -e finish ]; do sleep 0.02; done
echo $state > $2/state
"#;

fn relay(more: &str) -> Project {
    let project = Project::new(&format!("{RELAY}{more}"));
    project.write("relay.sh", SCRIPT);
    project
}

fn under_way(project: &Project, options: &[&str]) -> Background {
    let (before, run) = (project.trail().len(), project.start(options));
    until("an attempt is under way", || project.trail().len() > before);
    run
}

/// Gives stderr.
fn interrupt(project: &Project) -> String {
    let run = under_way(project, &[]);
    run.signal(Signal::INT);
    assert_eq!(run.status(), Some(130));
    read(project.outside("stderr"))
}

/// Gives the attempts that the result rests on, and stderr.
fn finish(project: &Project, options: &[&str]) -> (String, String) {
    project.write("finish", "");
    let stderr = project.run(0, options);
    assert_eq!(checkpoints(project), 0);
    (results(&project.rows(&[]), "state").concat().trim().into(), stderr)
}

fn checkpoints(project: &Project) -> usize {
    project.folder.join("s.sweep/checkpoints").read_dir().unwrap().count()
}

#[test]
fn work_time_logs_and_metrics_add_up_over_interruptions() {
    let project = relay("");
    assert_mentions(&interrupt(&project), &["waiting for tasks to save", "second Ctrl-C"]);
    interrupt(&project);
    assert_eq!((project.column("task_status"), checkpoints(&project)), (vec!["pending".into()], 1));
    assert_eq!(finish(&project, &[]).0, "123");
    assert_eq!(project.call(&["logs", "s.yaml"]), "first=1\nat 1\nat 12\nat 123\n");
    assert_eq!(project.column("first"), ["1"]);

    let sum = |cells: Vec<String>| cells.iter().map(|cell| cell.parse::<f64>().unwrap()).sum::<f64>();
    let whole = sum(column(&project.rows(&["--attempts"]), "attempt_seconds"));
    let learned = project.call(&["knowledge", "sql", "select max(seconds) from attempts"]);
    let learned = learned.split_whitespace().last().unwrap().parse().unwrap();
    let counted = project.stats()["task_seconds"]["sum"].as_f64().unwrap();
    for seconds in [sum(project.column("task_seconds")), counted, learned] {
        assert!((seconds - whole).abs() < 0.01, "{seconds} is not {whole}");
    }
}

#[test]
fn a_crash_while_saving_loses_only_the_latest_stretch() {
    let project = relay("");
    interrupt(&project);
    project.write("../trail.then", "kill -9 $$");
    assert_mentions(&interrupt(&project), &["did not save", "SIGKILL"]);
    assert_eq!(finish(&project, &[]).0, "13");
    assert_eq!(project.call(&["logs", "s.yaml"]), "first=1\nat 1\nat 13\n");
}

#[test]
fn a_second_ctrl_c_or_a_kill_does_not_wait_and_spoils_nothing() {
    for (second, status) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let project = relay("");
        interrupt(&project);
        project.write("../trail.then", "echo $$ > $TRAIL.saving; sleep 600");
        let run = under_way(&project, &[]);
        run.signal(Signal::INT);
        until("it is saving", || project.outside("trail.saving").exists());
        run.signal(second);
        assert_eq!(run.status(), status);
        assert_eq!(finish(&project, &[]).0, "13");
    }
}

#[test]
fn an_edit_drops_the_checkpoint_unless_it_is_kept() {
    for (options, expected) in [(&[][..], "2"), (&["--stale", "keep"], "12")] {
        let project = relay("");
        interrupt(&project);
        project.write("relay.sh", &format!("{SCRIPT}# edited"));
        let (state, stderr) = finish(&project, options);
        assert_eq!((state.as_str(), stderr.contains("starts afresh")), (expected, options.is_empty()), "{stderr}");
    }
}

#[test]
fn a_checkpoint_falls_with_a_result_that_it_was_made_from() {
    let steps = "steps:\n  mesh: {run: 'echo fine > {{out}}/state'}\n  solve: {needs: mesh}\n";
    let project = relay(steps);
    interrupt(&project);
    project.edit("fine", "coarse");
    assert_eq!(finish(&project, &["--stale", "rerun"]).0, "coarse\n2");
}

#[test]
fn the_cores_and_the_manner_of_saving_may_change_in_between() {
    let project = relay("cores: [1, 2]\nenv: {THREADS: '{{cores}}'}\nresources: {here: {cores: 4}}");
    interrupt(&project);
    project.edit("[1, 2]", "[3, 4]");
    project.edit("50s", "40s");
    assert_eq!(finish(&project, &[]).0, "12");
    assert!(project.rows(&["--attempts"])[1]["attempt_cores"].as_str() >= "3");
    project.edit("[3, 4]", "[1, 2]");
    assert_mentions(&project.run(0, &[]), &["nothing to do"]);
}

#[test]
fn a_failure_names_the_checkpoint_and_without_that_the_task_starts_afresh() {
    let project = relay("retries: never");
    project.edit("  bash relay.sh", "  test ! -e $TRAIL.broken\n  bash relay.sh");
    interrupt(&project);
    project.write("../trail.broken", "");
    assert_mentions(&project.run(1, &[]), &["checkpoints/1; remove that"]);
    std::fs::remove_file(project.outside("trail.broken")).unwrap();
    std::fs::remove_dir_all(project.folder.join("s.sweep/checkpoints/1")).unwrap();
    assert_eq!(finish(&project, &[]).0, "3");
}

#[test]
fn a_parameter_may_be_called_checkpoint_where_nothing_saves() {
    let project = Project::new("parameters: {checkpoint: [best.pt]}\nrun: echo {{checkpoint}} >> $TRAIL");
    project.run(0, &[]);
    assert_eq!(project.trail(), ["best.pt"]);
}
