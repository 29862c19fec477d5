//! Ctrl-Z, and a terminal that is closed.

use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use sweepstake::host::process::{Signal, Stat};

use crate::project::*;
use crate::rig::*;

const SAVER: &str = "
checkpoint: {grace: 50s}
run: |
  test ! -e {{checkpoint}}/state || exit 0
  trap 'echo saving >> $TRAIL; until test -e go; do sleep 0.02; done; touch {{checkpoint}}/state; exit' USR1
  echo $$ >> $TRAIL
  while true; do sleep 0.02; done
";

fn is_suspended(pid: &str) -> bool {
    // A shell that has forked with `vfork` waits for its suspended child.
    Stat::of(pid.parse().unwrap()).is_some_and(|stat| matches!(stat.state, 'T' | 'D'))
}

pub fn suspend(project: &Project, run: &Background) {
    run.signal(Signal::TSTP);
    until("all is suspended", || run.state() == 'T' && project.trail().iter().all(|pid| is_suspended(pid)));
}

#[test]
fn ctrl_z_suspends_every_process_and_that_time_does_not_count() {
    let project = Project::new(
        "parameters: {n: 1..2}
resources: {here: {cores: 2}}
timeout: 4s
run: |
  setsid sleep 600 & echo $! >> $TRAIL; echo $$ >> $TRAIL
  until test -e go; do sleep 0.02; done",
    );
    let run = project.under_way(&[], 4);
    suspend(&project, &run);
    project.write("go", "");
    sleep(Duration::from_millis(4200));
    assert!(project.trail().iter().all(|pid| is_suspended(pid)));
    run.signal(Signal::CONT);
    assert_eq!(run.status(), Some(0), "{}", project.said());
    assert_eq!(project.outcomes(), ["won"; 2]);
    assert!(project.column("task_seconds").iter().all(|seconds| seconds.parse::<f64>().unwrap() < 4.0));
}

#[test]
fn ctrl_z_at_random_moments_spoils_nothing() {
    let (mut random, mut suspensions) = (random(), 0);
    while suspensions < rounds() {
        let project = crate::pipeline::calm();
        let run = project.under_way(&[], 1);
        while run.state() != 'Z' {
            run.signal(Signal::TSTP);
            until("it is suspended", || matches!(run.state(), 'T' | 'Z'));
            sleep(Duration::from_micros(random.u64(..20_000)));
            run.signal(Signal::CONT);
            sleep(Duration::from_micros(random.u64(..40_000)));
            suspensions += 1;
        }
        assert_eq!(run.status(), Some(0), "{}", project.said());
        crate::pipeline::assert_complete(&project);
        assert!(!project.outcomes().contains(&"failed".into()), "{}", project.said());
    }
}

#[test]
fn a_suspended_run_can_be_stopped_or_killed() {
    let project = Project::new(SAVER);
    project.write("go", "");
    let run = project.under_way(&[], 1);
    suspend(&project, &run);
    drop(run);
    until("nothing is left", || project.processes().is_empty());

    std::fs::remove_file(project.outside("trail")).unwrap();
    let run = project.under_way(&[], 1);
    suspend(&project, &run);
    project.call(&["stop", "s.yaml"]);
    assert_eq!(run.status(), Some(143));
    assert_eq!(glob::glob(text(&project.in_sweep("checkpoints/*/state"))).unwrap().count(), 1);
}

/// The shell passes the hang-up on, and the kernel sends another when that shell exits.
#[test]
fn a_second_hang_up_does_not_cut_a_save_short() {
    let project = Project::new(SAVER);
    let run = project.under_way(&[], 1);
    run.signal(Signal::HUP);
    until("it is saving", || project.trail().len() == 2);
    run.signal(Signal::HUP);
    sleep(Duration::from_millis(300));
    project.write("go", "");
    assert_eq!(run.status(), Some(129));
    assert_eq!(glob::glob(text(&project.in_sweep("checkpoints/*/state"))).unwrap().count(), 1);
}

/// Runs the sweep on a terminal, and closes that once so many lines are in the trail.
fn close_terminal(project: &Project, before: &str, lines: usize) {
    let script = format!("exec script -qc \"{before} $0 run s.yaml\" /dev/null");
    let mut command = project.command_under(&["sh", "-c", &script], &[]);
    let mut terminal = command.env("TERM", "xterm").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    until("its attempts are under way", || project.trail().len() == lines);
    terminal.kill().unwrap();
    terminal.wait().unwrap();
}

#[test]
fn a_closed_terminal_saves_and_ends_the_run() {
    let project = Project::new(SAVER);
    project.write("go", "");
    close_terminal(&project, "exec", 1);
    until("nothing is left", || project.processes().is_empty());
    assert!(!project.in_sweep("journal/000001.owner").exists());
    project.run(0, &[]);
    assert_eq!(project.trail().len(), 2);
}

#[test]
fn a_run_that_ignores_the_hang_up_outlives_its_terminal() {
    let project = Project::new(WAITING);
    close_terminal(&project, "trap '' HUP; exec", 2);
    sleep(Duration::from_millis(500));
    project.write("go", "");
    until("nothing is left", || project.processes().is_empty());
    assert_eq!(project.outcomes(), ["won"; 2]);
}

#[test]
fn a_suspension_of_the_whole_job_counts_towards_no_timeout() {
    let project = Project::new("timeout: 4s\nrun: echo $$ >> $TRAIL; until [ -e go ]; do sleep 0.02; done");
    let run = project.under_way(&[], 1);
    let job = [run.agents()[0], project.trail()[0].parse().unwrap()];
    job.into_iter().for_each(|pid| sweepstake::host::process::signal(pid, Signal::STOP));
    std::thread::sleep(std::time::Duration::from_secs(5));
    project.write("go", "");
    job.into_iter().for_each(|pid| sweepstake::host::process::signal(pid, Signal::CONT));
    assert_eq!(run.status(), Some(0), "{}", project.said());
    assert!(project.column("task_seconds")[0].parse::<f64>().unwrap() < 4.0);
}
