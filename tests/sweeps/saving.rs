//! Checkpoints from one attempt to the next, and from one run to the next.

use rustix::process::Signal;
use sweepstake::store::{Folder, Ledger};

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
    let story = project.call(&["explain", "s.yaml"]);
    assert_mentions(&story, &["attempt 2 saved a checkpoint", "from the checkpoint of attempt 2"]);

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
        std::thread::sleep(std::time::Duration::from_millis(250));
        run.signal(second);
        assert_eq!(run.status(), status);
        assert_eq!(finish(&project, &[]).0, "13");
    }
}

#[test]
fn a_ctrl_c_that_a_wrapper_repeats_is_not_a_second_one() {
    let project = relay("");
    let run = under_way(&project, &[]);
    run.signal(Signal::INT);
    std::thread::sleep(std::time::Duration::from_millis(3));
    run.signal(Signal::INT);
    assert_eq!(run.status(), Some(130));
    assert_eq!(finish(&project, &[]).0, "12");
}

#[test]
fn an_edit_drops_no_checkpoint_until_the_user_says_so() {
    for (answer, expected) in [("rerun", "2"), ("keep", "12")] {
        let project = relay("");
        interrupt(&project);
        project.write("relay.sh", &format!("{SCRIPT}# edited"));
        assert_mentions(&project.run(2, &[]), &["1 checkpoint is stale", "--stale keep"]);
        assert_eq!(finish(&project, &["--stale", answer]).0, expected);
        assert_eq!(project.column("task_status"), ["done"]);
    }
}

#[test]
fn clean_takes_only_the_checkpoints_of_removed_points_and_only_when_asked() {
    let project = relay("parameters: {n: [1]}");
    interrupt(&project);
    project.edit("[1]", "[2]");
    interrupt(&project);
    project.call(&["clean", "s.yaml", "--yes"]);
    assert_eq!(checkpoints(&project), 2);
    assert_mentions(&project.call(&["clean", "s.yaml", "--yes", "--removed"]), &["1 checkpoint of points"]);
    assert_eq!((checkpoints(&project), finish(&project, &[]).0.as_str()), (1, "12"));
}

#[test]
fn an_edit_during_a_run_costs_no_work_but_makes_the_result_stale() {
    let project = relay("inputs: notes");
    project.edit("grace: 50s", "grace: 50s, every: 0.3s");
    project.write("notes", "old");
    let run = under_way(&project, &[]);
    until("it has gone on from a save", || project.trail().len() >= 2);
    project.write("notes", "new");
    until("the edit is seen", || read(project.outside("stderr")).contains("changed during the run"));
    let before = project.trail().len();
    until("it has gone on again", || project.trail().len() > before + 1);
    project.write("finish", "");
    run.status();
    assert!(results(&project.rows(&[]), "state")[0].starts_with("12"));
    assert_eq!(project.column("task_status"), ["stale"]);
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
    assert_mentions(&project.call(&["plan", "s.yaml"]), &["cores from [1, 2]"]);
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

#[test]
fn what_each_attempt_wrote_to_out_reaches_the_result() {
    let project = relay("outputs: frames/1");
    let first = "test -z \"$(ls -A $2)\" || exit; mkdir $2/frames; n=$SWEEPSTAKE_ATTEMPT; echo $n > $2/frames/$n
                 echo $n >> $2/log; seq $n > $2/all";
    project.write("relay.sh", &format!("{first}{SCRIPT}"));
    interrupt(&project);
    interrupt(&project);
    assert_mentions(&finish(&project, &[]).1, &["NAME.before-ATTEMPT"]);
    let rows = project.rows(&[]);
    let files = ["frames/1", "frames/2", "frames/3", "log.before-2", "log.before-3", "log", "all"];
    assert_eq!(files.map(|name| results(&rows, name).concat()).concat(), "1\n2\n3\n".repeat(3));
    assert_eq!(std::fs::read_dir(&rows[0]["task_out"]).unwrap().count(), 6);
}

#[test]
fn a_task_is_saved_every_so_often_and_its_timeout_counts_all_stretches() {
    let project = relay("timeout: 2s\nretries: never");
    project.edit("grace: 50s", "grace: 50s, every: 0.3s");
    assert_mentions(&project.run(1, &[]), &["timed out"]);
    let outcomes = column(&project.rows(&["--attempts"]), "attempt_outcome");
    assert!(outcomes.len() > 1 && outcomes[..outcomes.len() - 1].iter().all(|it| it == "interrupted"), "{outcomes:?}");
    project.edit("timeout: 2s", "timeout: 1h");
    assert!(finish(&project, &[]).0.starts_with('1'));
}

#[test]
fn kills_at_random_moments_never_leave_a_torn_checkpoint() {
    let project = Project::new(
        "checkpoint: {every: 0.05s}
run: |
  cd {{checkpoint}}; n=$(cat a || echo 0); test $n = $(cat b || echo 0)
  trap 'echo $((n + 1)) > a; sleep 0.02; echo $((n + 1)) > b; exit' USR1
  echo $n >> $TRAIL
  until [ -e $TRAIL.finish ]; do sleep 0.01; done",
    );
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..8 {
        let (goal, _run) = (project.trail().len() + 2, project.start(&[]));
        until("it has gone on from a save", || project.trail().len() >= goal);
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..120)));
    }
    project.write("../trail.finish", "");
    project.run(0, &[]);
    let reached: Vec<u32> = read(project.outside("trail")).lines().map(|line| line.parse().unwrap()).collect();
    assert!(reached.is_sorted() && reached.last() >= Some(&8), "{reached:?}");
    assert!(!column(&project.rows(&["--attempts"]), "attempt_outcome").contains(&"failed".into()));
}

/// Handles no signal, and saves the list of the attempts that have worked on it once, by itself.
const SELF_SAVER: &str = r#"
checkpoint: {grace: 0.2s}
run: |
  state="$(cat {{checkpoint}}/state 2>/dev/null || true)$SWEEPSTAKE_ATTEMPT"
  echo $state > {{checkpoint}}/state; touch {{out}}/frame$SWEEPSTAKE_ATTEMPT
  until [ -e finish ]; do sleep 0.02; done
  echo $state > {{out}}/state
"#;

fn saved_by(project: &Project) -> Option<u64> {
    let ledger = Ledger::read(&Folder::open(&project.folder.join("s.sweep")).ok()?).ok()?;
    Some(ledger.checkpoints.latest(*ledger.entries().keys().next()?)?.work.attempt.0)
}

#[test]
fn what_a_program_saves_by_itself_outlives_an_interrupt_and_a_kill() {
    let project = Project::new(SELF_SAVER);
    for (attempt, signal) in [(1, Signal::INT), (2, Signal::KILL)] {
        let run = project.start(&[]);
        until("its save was on record", || saved_by(&project) == Some(attempt));
        run.signal(signal);
        run.status();
        assert!(!read(project.outside("stderr")).contains("warning"));
    }
    assert_eq!(finish(&project, &[]).0, "123");
    assert_eq!(results(&project.rows(&[]), "frame2"), [""]);
}

#[test]
fn a_program_that_ignores_the_signal_is_warned_of_once() {
    let project = Project::new(
        "checkpoint: {grace: 0.1s, every: 0.1s}\nrun: ls {{checkpoint}}; test $SWEEPSTAKE_ATTEMPT = 2 || sleep 600",
    );
    let said = project.run(0, &[]);
    assert!(said.contains("handled the `signal`") && said.matches("warning").count() == 1, "{said}");
}
