//! Links, coordinators and hosts that fail while attempts run.

use std::fs;

use sweepstake::host::process::{Signal, signal};

use crate::host::Host;
use crate::project::{Background, Project, assert_mentions, is_alive, read, results, until};

/// Each attempt leaves its process id in the trail, and waits for the gate to open.
const GATED: &str = "run: |
  echo before; echo $$ >> $TRAIL
  until [ -e $TRAIL.gate ]; do sleep 0.05; done
  echo after; echo {{i}} > {{out}}/r";

fn gated(tasks: usize, keys: &str) -> Project {
    Project::new(&format!("parameters: {{i: 1..{tasks}}}\n{keys}\n{GATED}"))
}

fn start(project: &Project, attempts: usize) -> Background {
    let run = project.start(&[]);
    until("the attempts began", || project.trail().len() == attempts);
    until("the engine knew of them", || project.stats()["tasks"]["running"] == attempts);
    run
}

fn open_gate(project: &Project) {
    fs::write(project.outside("trail.gate"), "").unwrap();
}

fn await_deaths(project: &Project) {
    until("the attempts ended", || !project.trail().iter().any(|pid| is_alive(pid)));
}

fn assert_each_ran_once(project: &Project, tasks: usize) {
    assert_eq!(results(&project.rows(&[]), "r"), (1..=tasks).map(|i| format!("{i}\n")).collect::<Vec<_>>());
    assert_eq!(project.trail().len(), tasks);
    assert_eq!(project.call(&["logs", "s.yaml", "--only", "i == 1"]), "before\nafter\n");
}

#[test]
fn work_that_ends_while_the_link_is_cut_is_collected() {
    for mirror in [false, true] {
        let project = gated(3, "");
        let host = Host::new(&project, "far", &format!("cores: 3, mirror: {mirror}"));
        let run = start(&project, 3);
        until("a running attempt's log came", || project.call(&["logs", "s.yaml", "--only", "i == 1"]) == "before\n");
        host.cut(Signal::KILL);
        open_gate(&project);
        await_deaths(&project);
        host.mend();
        assert_eq!(run.status(), Some(0));
        assert_each_ran_once(&project, 3);
        host.await_tidiness();
    }
}

#[test]
fn the_next_run_collects_what_ended_after_a_coordinator_was_killed() {
    for mirror in [false, true] {
        let project = gated(2, "");
        let host = Host::new(&project, "far", &format!("cores: 2, mirror: {mirror}"));
        drop(start(&project, 2));
        open_gate(&project);
        await_deaths(&project);
        project.run(0, &[]);
        assert_each_ran_once(&project, 2);
        host.await_tidiness();
    }
}

#[test]
fn a_run_with_other_settings_adopts_running_attempts_and_starts_more() {
    let project = gated(2, "");
    let host = Host::new(&project, "far", "cores: 2");
    drop(start(&project, 2));
    project.edit("1..2", "1..3");
    let run = project.start(&["-j", "3"]);
    until("the third task began", || project.trail().len() == 3);
    open_gate(&project);
    assert_eq!(run.status(), Some(0));
    assert_each_ran_once(&project, 3);
    host.await_tidiness();
}

#[test]
fn a_step_that_is_not_pure_moves_only_when_its_lease_has_ended_it() {
    let project = Project::new(
        "parameters: {i: 1..2}\nrun: |
           exec 3> $TRAIL.{{i}}; flock -n 3 || echo overlap >> $TRAIL
           echo $SWEEPSTAKE_RESOURCE >> $TRAIL
           until [ -e $TRAIL.gate ] && [ $SWEEPSTAKE_RESOURCE = near ]; do sleep 0.05; done",
    );
    let (_near, far) = (Host::new(&project, "near", "cores: 1"), Host::new(&project, "far", "cores: 1, lease: 5s"));
    let run = start(&project, 2);
    far.cut(Signal::STOP);
    open_gate(&project);
    assert_eq!(run.status(), Some(0));
    assert_eq!(project.trail(), ["far", "near", "near"]);
    far.await_tidiness();
}

#[test]
fn an_attempt_out_of_reach_keeps_the_lease_that_it_began_with() {
    let project = gated(1, "");
    let host = Host::new(&project, "far", "cores: 1, lease: 1h");
    drop(start(&project, 1));
    fs::write(host.home.join("down"), "").unwrap();
    let resources = project.outside("config/sweepstake/resources.yaml");
    fs::write(&resources, read(&resources).replace("lease: 1h", "lease: 2s") + "here: {cores: 1}").unwrap();
    let run = project.start(&[]);
    // Longer than the new lease and its margins.
    std::thread::sleep(std::time::Duration::from_secs(9));
    assert_eq!(project.trail().len(), 1);
    drop(run);
}

#[test]
fn a_pure_step_is_overtaken_long_before_its_lease_ends() {
    let project = Project::new(
        "parameters: {i: 1..2}\npure: true\nrun: |
           echo $SWEEPSTAKE_RESOURCE >> $TRAIL
           until [ -e $TRAIL.gate ]; do sleep 0.05; done",
    );
    let (_near, far) = (Host::new(&project, "near", "cores: 1"), Host::new(&project, "far", "cores: 1"));
    let run = project.start(&[]);
    until("both hosts worked", || project.trail() == ["far", "near"]);
    far.cut(Signal::STOP);
    open_gate(&project);
    assert_eq!(run.status(), Some(0));
    assert_eq!(project.column("task_resource"), ["near", "near"]);
}

#[test]
fn a_steward_that_nobody_returns_to_ends_its_attempts_and_cleans_up() {
    let project = gated(2, "");
    let host = Host::new(&project, "far", "cores: 2, lease: 5s, mirror: true");
    drop(start(&project, 2));
    await_deaths(&project);
    host.await_tidiness();
    open_gate(&project);
    project.run(0, &[]);
    assert_eq!(project.trail().len(), 4);
}

#[test]
fn attempts_die_with_their_steward_and_run_again() {
    let project = gated(2, "");
    let host = Host::new(&project, "far", "cores: 2");
    let run = start(&project, 2);
    let first = project.trail();
    signal(host.stewards()[0], Signal::KILL);
    until("they began again", || project.trail().len() > 2);
    assert!(!first.iter().any(|pid| is_alive(pid)));
    open_gate(&project);
    assert_eq!(run.status(), Some(0));
    host.await_tidiness();
}

#[test]
fn an_interrupt_at_the_terminal_ends_everything_on_every_host() {
    let project = gated(6, "");
    let hosts = [Host::new(&project, "a", "cores: 2"), Host::new(&project, "b", "cores: 2, mirror: true")];
    let run = start(&project, 4);
    run.signal(Signal::INT);
    assert_eq!(run.status(), Some(130));
    assert!(!project.trail().iter().any(|pid| is_alive(pid)));
    hosts.iter().for_each(Host::await_tidiness);
}

#[test]
fn an_interrupt_does_not_wait_for_a_host_out_of_reach_or_forget_its_attempts() {
    let project = gated(1, "");
    let host = Host::new(&project, "far", "");
    let run = start(&project, 1);
    host.cut(Signal::KILL);
    until("the cut was noticed", || read(project.outside("stderr")).contains("connection ended"));
    run.signal(Signal::INT);
    assert_eq!(run.status(), Some(130));
    assert_mentions(&read(project.outside("stderr")), &["far"]);
    host.mend();
    open_gate(&project);
    project.run(0, &[]);
    assert_each_ran_once(&project, 1);
}

#[test]
fn stop_ends_what_a_killed_run_left_and_status_tells_of_it() {
    let project = gated(2, "");
    let host = Host::new(&project, "far", "cores: 2");
    drop(start(&project, 2));
    assert_mentions(&project.call(&["status", "s.yaml"]), &["2 attempts may still be running on far"]);
    project.call(&["stop", "s.yaml"]);
    assert!(!project.trail().iter().any(|pid| is_alive(pid)));
    assert_eq!(project.trail().len(), 2);
    host.await_tidiness();
}

#[test]
fn a_task_that_is_out_of_sight_is_not_started_again_even_after_it_has_left_the_spec() {
    let project = gated(1, "");
    let _host = Host::new(&project, "far", "cores: 1");
    drop(start(&project, 1));
    project.write("here.yaml", "here: {cores: 1}");
    project.write("other.yaml", "run: 'true'");
    project.call(&["run", "other.yaml", "--dir", "s.sweep", "--resources", "here.yaml"]);
    assert_mentions(&project.run(2, &["--resources", "here.yaml"]), &["may still be running on far"]);
    open_gate(&project);
    project.run(0, &[]);
    assert_each_ran_once(&project, 1);
}

#[test]
fn a_copy_of_a_sweep_never_collects_the_originals_attempts() {
    let project = gated(1, "pure: true");
    let _host = Host::new(&project, "far", "cores: 1, mirror: true");
    drop(start(&project, 1));
    let copied = std::process::Command::new("cp").args(["-r", "s.sweep", "copy"]).current_dir(&project.folder).status();
    assert!(copied.unwrap().success());
    open_gate(&project);
    project.run(0, &["--dir", "copy"]);
    project.run(0, &[]);
    assert_eq!(project.trail().len(), 2);
}

#[test]
fn attempts_from_before_an_edit_are_stopped_and_are_no_failures() {
    let project = gated(1, "");
    let _host = Host::new(&project, "far", "cores: 1");
    drop(start(&project, 1));
    project.write("s.yaml", "parameters: {i: [1]}\nrun: echo new > {{out}}/r");
    assert!(!project.run(0, &[]).contains("failed"));
    assert_eq!(results(&project.rows(&[]), "r"), ["new\n"]);
    assert_eq!(project.rows(&["--attempts"])[0]["attempt_outcome"], "interrupted");
}

#[test]
fn a_log_that_cannot_be_written_here_waits_on_its_host() {
    let project = Project::new("run: echo >> $TRAIL; until [ -e $TRAIL.gate ]; do sleep 0.05; done; echo result");
    let _host = Host::new(&project, "far", "cores: 1");
    let run = start(&project, 1);
    let folder = sweepstake::store::Folder::open(&project.folder.join("s.sweep")).unwrap();
    let pack = folder.pack(folder.runs().unwrap()[0], sweepstake::facts::ResourceId(0));
    fs::create_dir_all(&pack).unwrap();
    open_gate(&project);
    until("the trouble was told", || read(project.outside("stderr")).contains("cannot be written"));
    fs::remove_dir(pack).unwrap();
    assert_eq!(run.status(), Some(0));
    assert_eq!((project.call(&["logs", "s.yaml"]).as_str(), project.trail().len()), ("result\n", 1));
}

#[test]
fn what_the_previous_release_left_on_a_host_is_collected_before_the_host_takes_more() {
    use sweepstake::resource::wire::{ELDER, MARKER, VERSION};
    // Has the steward seem to greet as that release's does, and passes on all else.
    let login = format!(
        r#"set -- sh -c '"$@" | {{
            while IFS= read -r line && [ "$line" != "{MARKER}speaks {VERSION}" ]; do printf "%s\n" "$line"; done
            echo "{MARKER}speaks {ELDER}"; exec cat
        }}' sh "$@""#
    );
    for mirror in [false, true] {
        let project = gated(3, "");
        let host = Host::new(&project, "far", &format!("cores: 2, mirror: {mirror}"));
        let run = project.start(&[]);
        until("the attempts began", || project.trail().len() == 2 && project.stats()["tasks"]["running"] == 2);
        drop(run);
        fs::write(host.home.join("login"), &login).unwrap();
        let run = project.start(&[]);
        until("it told of them", || read(project.outside("stderr")).contains("of the earlier release"));
        fs::remove_file(host.home.join("login")).unwrap();
        open_gate(&project);
        assert_eq!(run.status(), Some(0));
        assert_each_ran_once(&project, 3);
        host.await_tidiness();
    }
}
