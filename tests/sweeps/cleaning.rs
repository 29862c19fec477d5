//! `clean`: what it takes, what it leaves, and what the sweep says afterwards.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::project::*;

/// Task 3 fails. An edit of `old` makes task 1 stale, and no other.
const SPEC: &str = r#"
parameters: {i: 1..3}
run: echo {{i}} >> $TRAIL; echo {{'old' if i == 1 else 'same'}} > {{out}}/r; test {{i}} != 3
"#;

const PIPELINE: &str = r#"
parameters: {i: 1..2}
steps:
  make: {inputs: ['raw{{i}}'], run: 'echo make{{i}} >> $TRAIL; cat raw{{i}} > {{out}}/r'}
  use: {needs: [make], run: 'echo use{{i}} >> $TRAIL; cat {{make.out}}/r > {{out}}/r'}
"#;

fn ran() -> Project {
    let project = Project::new(SPEC);
    project.run(1, &[]);
    project
}

fn pipeline() -> Project {
    let project = Project::new(PIPELINE);
    ["raw1", "raw2"].iter().for_each(|name| project.write(name, name));
    project.run(0, &[]);
    project
}

#[track_caller]
fn clean(project: &Project, status: i32, options: &[&str]) -> String {
    let Printed { stdout, stderr } = project.exits(status, &[&["clean", "s.yaml"], options].concat());
    stdout + &stderr
}

fn held(project: &Project, folder: &str) -> usize {
    fs::read_dir(project.folder.join("s.sweep").join(folder)).map_or(0, Iterator::count)
}

#[test]
fn lost_attempts_and_stale_results_go_and_the_next_run_makes_them_again_unasked() {
    let project = ran();
    project.edit("old", "new");
    project.run(1, &["--stale", "rerun"]);
    project.edit("new", "newer");
    let told = clean(&project, 0, &["--yes"]);
    assert_mentions(
        &told,
        &["2 attempts that failed", "1 result that a rerun", "1 stale result: ", "command changed", "KiB"],
    );
    assert_eq!(["unfinished", "superseded", "results"].map(|folder| held(&project, folder)), [0, 0, 1]);
    let rows = project.rows(&[]);
    assert_eq!(column(&rows, "task_status"), ["pending", "done", "failed"]);
    assert_eq!([&rows[0]["task_out"], &rows[0]["task_seconds"], &rows[2]["task_out"]], [""; 3]);
    assert_mentions(&clean(&project, 0, &[]), &["nothing to clean"]);
    project.run(1, &[]);
    assert_eq!(results(&project.rows(&[])[..2], "r"), ["newer\n", "same\n"]);
    assert_eq!(project.trail().iter().filter(|&line| line == "2").count(), 1);
}

#[test]
fn nothing_goes_unasked() {
    let project = ran();
    assert_mentions(&clean(&project, 2, &[]), &["unfinished/i-3", "--yes"]);
    assert_mentions(&clean(&project, 0, &["--dry-run"]), &["unfinished/i-3"]);
    assert_eq!((held(&project, "unfinished"), held(&project, "journal")), (1, 1));
    for (answer, left) in [("\n", 1), ("y\n", 0)] {
        let line = format!("'{}' clean s.yaml", env!("CARGO_BIN_EXE_sweepstake"));
        let mut terminal = Command::new("script");
        terminal
            .args(["-qec", &line, "/dev/null"])
            .current_dir(&project.folder)
            .env("XDG_CONFIG_HOME", project.outside("config"));
        let mut terminal = terminal.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        terminal.stdin.as_ref().unwrap().write_all(answer.as_bytes()).unwrap();
        until("clean has ended", || terminal.try_wait().unwrap().is_some());
        assert_mentions(&String::from_utf8_lossy(&terminal.wait_with_output().unwrap().stdout), &["[y/N]"]);
        assert_eq!(held(&project, "unfinished"), left);
    }
}

#[test]
fn a_running_sweep_is_refused_and_what_a_killed_one_left_is_taken() {
    let project = Project::new("run: echo part > {{out}}/r; echo up >> $TRAIL; sleep 600");
    let run = project.start(&[]);
    until("the task runs", || !project.trail().is_empty());
    assert_mentions(&clean(&project, 2, &["--yes"]), &["already running"]);
    assert_eq!(held(&project, "work"), 1);
    run.signal(Signal::KILL);
    run.status();
    clean(&project, 0, &["--yes"]);
    assert_eq!((held(&project, "work"), project.column("task_status")), (0, vec!["pending".into()]));
}

#[test]
fn no_link_is_followed() {
    let project = ran();
    let (sweep, precious) = (project.folder.join("s.sweep"), project.outside("precious"));
    fs::create_dir(&precious).unwrap();
    fs::write(precious.join("data"), "mine").unwrap();
    let failed = project.column("task_out").remove(2);
    for link in [format!("{failed}/link").into(), sweep.join("unfinished/link"), sweep.join("superseded")] {
        symlink(&precious, link).unwrap();
    }
    fs::rename(sweep.join("results"), project.outside("results")).unwrap();
    symlink(project.outside("results"), sweep.join("results")).unwrap();
    project.edit("old", "new");
    assert_mentions(&clean(&project, 0, &["--yes"]), &["superseded is a link", "results is a link"]);
    assert_eq!(
        (held(&project, "unfinished"), held(&project, "results"), read(precious.join("data"))),
        (0, 2, "mine".into())
    );
    assert_eq!(project.column("task_status")[0], "stale");
}

#[test]
fn results_whose_inputs_are_missing_stay_with_all_that_was_made_from_them() {
    let project = pipeline();
    fs::remove_file(project.folder.join("raw1")).unwrap();
    project.write("raw2", "edited");
    assert_mentions(&clean(&project, 0, &["--yes"]), &["leaving 2 stale results"]);
    project.write("raw1", "raw1");
    assert_eq!(project.column("task_status"), ["done", "pending", "done", "pending"]);
    assert_eq!((held(&project, "results/make"), held(&project, "results/use")), (1, 1));
}

#[test]
fn points_that_an_option_hid_have_not_left_the_spec() {
    let project = Project::new("parameters: {n: 1..3}\nrun: touch {{out}}/{{n}}");
    project.run(0, &[]);
    project.run(0, &["-p", "n=9"]);
    assert_mentions(&clean(&project, 2, &["--yes", "--removed"]), &["-p n=9"]);
    assert_eq!(held(&project, "results"), 4);
    project.run(0, &[]);
    clean(&project, 0, &["--yes", "--removed"]);
    assert_eq!(held(&project, "results"), 3);
}

#[test]
fn results_of_points_that_left_the_spec_go_only_on_request() {
    let project = ran();
    project.edit("1..3", "2..3");
    assert_mentions(&clean(&project, 0, &["--yes"]), &["--removed"]);
    assert_eq!(held(&project, "results"), 2);
    clean(&project, 0, &["--yes", "--removed"]);
    project.edit("2..3", "1..3");
    assert_eq!((held(&project, "results"), project.column("task_status")[..2].join(" ")), (1, "pending done".into()));
}

#[test]
fn redo_removes_nothing_and_has_the_picked_tasks_and_their_dependants_run_again() {
    let project = pipeline();
    clean(&project, 2, &["--yes", "--only", "i == 1"]);
    clean(&project, 0, &["--yes", "--redo", "--step", "make", "--only", "i == 1"]);
    assert_eq!(project.column("task_status"), ["pending", "done", "pending", "done"]);
    assert_mentions(&project.call(&["status", "s.yaml"]), &["1 pending"]);
    assert_eq!(held(&project, "results/make"), 2);
    project.run(0, &[]);
    assert_eq!(project.trail(), ["make1", "make1", "make2", "use1", "use1", "use2"]);
    assert_eq!((project.column("task_status"), held(&project, "superseded/make")), (vec!["done".into(); 4], 1));
    assert_mentions(&clean(&project, 0, &["--yes"]), &["2 results that a rerun"]);
    assert_mentions(&project.run(0, &[]), &["nothing to do"]);
}

#[test]
fn a_result_made_from_one_that_was_cleaned_is_stale() {
    let project = pipeline();
    let (folder, moved) = (project.folder.join("s.sweep/results/use"), project.outside("use"));
    fs::rename(&folder, &moved).and_then(|()| symlink(&moved, &folder)).unwrap();
    project.write("raw2", "edited");
    clean(&project, 0, &["--yes"]);
    assert_eq!(project.column("task_status"), ["done", "pending", "done", "stale"]);
}

#[test]
fn a_sweep_that_never_ran_gets_no_folder() {
    let project = Project::new(SPEC);
    assert_mentions(&clean(&project, 0, &["--yes"]), &["nothing to clean"]);
    assert!(!project.folder.join("s.sweep").exists());
}
