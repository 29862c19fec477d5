//! `kill -9` of the engine, of its agents, and of both.

use std::thread::sleep;
use std::time::Duration;

use sweepstake::host::process::{Signal, signal};

use crate::pipeline::{self, Accepted, TASKS};
use crate::project::*;
use crate::rig::*;

#[derive(Clone, Copy, Debug)]
enum Victim {
    Engine,
    Agent,
    Both,
}

/// Waits for some attempts to begin, or for none, and then a little longer. False if the run has ended by then.
fn await_a_moment(project: &Project, run: &Background, random: &mut fastrand::Rng) -> bool {
    let goal = project.trail().len() + random.usize(..4);
    until("the run has come further", || project.trail().len() >= goal || run.state() == 'Z');
    sleep(Duration::from_micros(random.u64(..40_000)));
    run.state() != 'Z'
}

/// False if the run ended before it could be struck.
fn strike(project: &Project, round: &str, random: &mut fastrand::Rng) -> bool {
    let victim = random.choice([Victim::Engine, Victim::Agent, Victim::Both]).unwrap();
    let runs = || sweepstake::store::Folder::open(&project.in_sweep("")).unwrap().runs().unwrap().len();
    let (runs_before, run) = (runs(), project.start_under(&["env", round], &[]));
    println!("{round}: {victim:?}");
    if !await_a_moment(project, &run, random) {
        assert_eq!(run.status(), Some(0), "{}", project.said());
        return false;
    }
    match victim {
        Victim::Engine => {}
        Victim::Agent => {
            random.choice(run.agents()).into_iter().for_each(|agent| signal(agent, Signal::KILL));
            if !await_a_moment(project, &run, random) {
                assert_eq!(run.status(), Some(0), "{}", project.said());
                return true;
            }
        }
        // Neither gets the time to clear up after the other.
        Victim::Both => {
            run.signal(Signal::STOP);
            run.agents().into_iter().for_each(|agent| signal(agent, Signal::KILL));
        }
    }
    drop(run);
    if runs() > runs_before {
        let is_older = |variable: &String| variable.starts_with("ROUND=") && variable != round;
        let older = project.processes().into_iter().filter(|(_, variables)| variables.iter().any(is_older));
        let older: Vec<_> = older.map(|(pid, _)| std::fs::read_to_string(format!("/proc/{pid}/cmdline"))).collect();
        assert!(older.is_empty(), "these outlived the next run's start: {older:?}");
    }
    true
}

#[test]
fn kills_at_random_moments_lose_double_and_leave_nothing() {
    let (mut random, mut struck, mut sweeps, mut replicas) = (random(), 0, 0, 0);
    while struck < rounds() {
        let (project, mut accepted) = (pipeline::unruly(), Accepted::new());
        while accepted.len() < TASKS && struck < rounds() && strike(&project, &format!("ROUND={struck}"), &mut random) {
            struck += 1;
            let before = std::mem::replace(&mut accepted, pipeline::accepted(&project));
            pipeline::assert_kept(&before, &accepted);
            assert!(!project.column("task_status").iter().any(|it| it == "failed"), "{}", project.said());
            let results = glob::glob(text(&project.in_sweep("results/*/*"))).unwrap();
            results.for_each(|result| drop(pipeline::token(&result.unwrap())));
        }
        project.run(0, &[]);
        pipeline::assert_kept(&accepted, &pipeline::assert_complete(&project));
        assert_eq!(project.processes().len(), 0);
        let kinds = column(&pipeline::assert_won_once(&project), "attempt_kind");
        (sweeps, replicas) = (sweeps + 1, replicas + kinds.iter().filter(|kind| *kind == "replica").count());
    }
    assert!(replicas >= sweeps);
    println!("{struck} rounds in {sweeps} sweeps, with {replicas} replicas");
}

#[test]
fn a_run_goes_on_with_a_new_agent() {
    let project = Project::new(WAITING);
    let run = project.under_way(&[], 2);
    let first = project.trail();
    signal(run.agents()[0], Signal::KILL);
    until("both tasks run again", || project.trail().len() == 4 || run.state() == 'Z');
    assert!(!first.iter().any(|pid| is_alive(pid)));
    project.write("go", "");
    assert_eq!(run.status(), Some(0), "{}", project.said());
    assert_mentions(&project.said(), &["SIGKILL"]);
}

#[test]
fn an_agent_that_keeps_dying_is_given_up() {
    let project = Project::new("parameters: {n: 1..100}\nrun: echo >> $TRAIL; kill -9 $PPID; sleep 60");
    assert_mentions(&project.exits(1, &["run", "s.yaml", "-j", "1"]).stderr, &["is lost"]);
    assert!((2..20).contains(&project.trail().len()));
}

#[test]
fn an_attempt_whose_start_was_never_reported_counts_as_cut_off() {
    let project = Project::new(&format!("retries: never{}", WAITING.replace("cores: 2", "cores: 1")));
    let run = project.under_way(&[], 1);
    // The run cannot tell an agent that has not read a launch from one that has just begun it.
    let agent = run.agents()[0];
    signal(agent, Signal::STOP);
    project.call(&["set", "s.yaml", "slots=2"]);
    signal(agent, Signal::KILL);
    project.write("go", "");
    assert_eq!(run.status(), Some(1));
    assert_eq!((project.trail().len(), project.column("task_status")), (1, vec!["failed".into(); 2]));
    assert!(project.said().contains("cut off") && !project.said().contains("failed:"), "{}", project.said());
}

#[test]
fn a_run_killed_as_it_claims_the_sweep_does_not_bar_the_next() {
    let project = Project::new("run: test -e go");
    project.run(1, &[]);
    project.write("s.sweep/journal/000002.owner", "");
    project.write("go", "");
    project.run(0, &[]);
}

#[test]
fn clearing_up_spares_a_process_that_has_inherited_an_agents_id() {
    let project = Project::new(WAITING);
    let run = project.under_way(&[], 2);
    let agent = run.agents()[0];
    drop(run);
    let other = Project::new(WAITING);
    let innocent = other.under_way(&[], 2);
    let owner = read(project.in_sweep("journal/000001.owner"));
    let reused = owner.replace(&format!("\"pid\":{agent},"), &format!("\"pid\":{},", innocent.agents()[0]));
    assert_ne!(owner, reused);
    until("the old agent has gone", || project.processes().is_empty());
    project.write("s.sweep/journal/000001.owner", &reused);
    project.write("go", "");
    project.run(0, &[]);
    other.write("go", "");
    assert_eq!((innocent.status(), other.outcomes()), (Some(0), vec!["won".to_owned(); 2]));
}
