//! Ctrl-C, `stop`, `kill -9`, and a second run.

use std::collections::BTreeSet;

use rustix::process::Signal;

use crate::project::*;

const DAEMONS: &str = "
parameters: {n: 1..3}
run: |
  echo partial > {{out}}/file
  sleep 300 & echo $! >> $TRAIL
  setsid sleep 300 & echo $! >> $TRAIL
  wait
";

fn interrupted_by(signal: Signal) -> (Project, Option<i32>) {
    let project = Project::new(DAEMONS);
    let run = project.start(&["-j", "3"]);
    until("all tasks run", || project.trail().len() == 6 && project.stats()["tasks"]["running"] == 3);
    run.signal(signal);
    let status = run.status();
    until("every descendant has gone", || !project.trail().iter().any(|pid| is_alive(pid)));
    assert_eq!(column(&project.rows(&["--attempts"]), "attempt_outcome"), ["interrupted"; 3]);
    assert_eq!(project.column("task_status"), ["pending"; 3]);
    (project, status)
}

#[test]
fn ctrl_c_ends_every_descendant_and_keeps_partial_files_aside() {
    let (project, status) = interrupted_by(Signal::INT);
    assert_eq!(status, Some(130));
    assert_eq!(results(&project.rows(&[]), "file"), ["partial\n"; 3]);
    assert!(!project.folder.join("s.sweep/results").exists());
}

#[test]
fn kill_9_ends_every_descendant_and_the_next_run_clears_up() {
    let (project, _) = interrupted_by(Signal::KILL);
    project.write("s.yaml", "parameters: {n: 1..3}\nrun: 'true'");
    project.run(0, &[]);
    let count = |name: &str| project.folder.join("s.sweep").join(name).read_dir().unwrap().count();
    assert_eq!((count("work"), count("unfinished")), (0, 3));
}

#[test]
fn kills_at_random_moments_lose_and_double_no_result() {
    let project =
        Project::new("parameters: {n: 1..120}\nrun: sleep 0.01; echo {{n}} > {{out}}/n; echo {{n}} >> $TRAIL");
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..6 {
        let goal = (project.trail().len() + random.usize(1..15)).min(120);
        let run = project.start(&["-j", "3"]);
        until("some more are done", || project.trail().len() >= goal);
        drop(run);
    }
    project.run(0, &["-j", "3"]);
    assert_eq!(results(&project.rows(&[]), "n"), (1..=120).map(|n| format!("{n}\n")).collect::<Vec<_>>());
    let mut winners = project.rows(&["--attempts"]);
    winners.retain(|attempt| attempt["attempt_outcome"] == "won");
    assert_eq!((winners.len(), BTreeSet::from_iter(column(&winners, "n")).len()), (120, 120));
}

#[test]
fn a_second_run_is_refused_while_readers_are_served() {
    let project = Project::new("run: echo once >> $TRAIL; until test -e go; do sleep 0.02; done");
    let run = project.start(&[]);
    until("status shows the attempt", || project.call(&["status", "s.yaml"]).contains("1 running"));
    assert_mentions(&project.run(2, &[]), &["already running"]);
    assert_eq!(project.column("task_status"), ["running"]);
    project.write("go", "");
    assert_eq!((run.status(), project.trail().len()), (Some(0), 1));
}

#[test]
fn a_detached_run_goes_on_until_it_is_stopped() {
    let project = Project::new("run: echo $$ >> $TRAIL; sleep 60");
    project.run(0, &["--detach"]);
    until("the task runs", || !project.trail().is_empty());
    project.call(&["stop", "s.yaml"]);
    assert!(!is_alive(&project.trail()[0]));
    assert_mentions(&read(project.folder.join("s.sweep/run.log")), &["interrupted"]);
}

#[test]
fn an_input_that_takes_minutes_to_hash_holds_up_neither_other_tasks_nor_ctrl_c() {
    let project =
        Project::new("parameters: {f: [endless, large, small]}\ninputs: ['{{f}}']\nrun: echo {{f}} >> $TRAIL");
    for (name, bytes) in [("endless", 1 << 40), ("large", 8 << 20), ("small", 1)] {
        std::fs::File::create(project.folder.join(name)).unwrap().set_len(bytes).unwrap();
    }
    assert_mentions(&project.run(0, &["--only", "f == 'large'"]), &["1 of 1 done"]);
    let run = project.start(&["-j", "2"]);
    until("the task with the small input is done", || project.stats()["tasks"]["done"] == 2);
    run.signal(Signal::INT);
    assert_eq!(run.status(), Some(130));
    assert_eq!(project.trail(), ["large", "small"]);
    assert_eq!(project.column("task_status"), ["pending", "done", "done"]);
}
