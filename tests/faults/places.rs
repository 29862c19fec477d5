//! A sweep folder that is moved, opened from two hosts, or written by a newer release.

use std::fs;
use std::time::{Duration, SystemTime};

use sweepstake::host::process::Signal;

use crate::pipeline;
use crate::project::*;
use crate::rig::*;

const ON_ANOTHER_HOST: [&str; 8] = [
    "unshare",
    "--uts",
    "--pid",
    "--mount-proc",
    "--kill-child",
    "sh",
    "-c",
    "hostname elsewhere; \"$0\" \"$@\"; exit",
];

fn rewrite_owner(project: &Project, field: &str, silent_seconds: u64) {
    let path = project.in_sweep("journal/000001.owner");
    let mut owner: serde_json::Value = serde_json::from_str(&read(&path)).unwrap();
    owner["machine"][field] = "elsewhere".into();
    fs::write(&path, owner.to_string()).unwrap();
    fs::File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(silent_seconds)).unwrap();
}

/// Has the first run seem to be on another host.
pub fn pretend_elsewhere(project: &Project, silent_seconds: u64) {
    rewrite_owner(project, "host", silent_seconds);
}

#[test]
fn a_sweep_that_is_moved_half_way_goes_on_from_its_results_and_checkpoints() {
    let spec = "
steps:
  mesh: {run: 'echo mesh >> $TRAIL; echo fine > {{out}}/mesh'}
  solve:
    needs: mesh
    checkpoint: true
    run: |
      trap 'echo saved > {{checkpoint}}/state; exit' USR1
      test -e {{checkpoint}}/state || { echo solve >> $TRAIL; while true; do sleep 0.02; done; }
      cat {{mesh.out}}/mesh {{checkpoint}}/state > {{out}}/mesh";
    for (from, to, sweep) in [("", "../it's moved", "../it's moved/s.sweep"), ("s.sweep", "../alone", "../alone")] {
        let project = Project::new(spec);
        let run = project.under_way(&[], 2);
        run.signal(Signal::INT);
        assert_eq!(run.status(), Some(130));
        let to = project.outside(to.trim_start_matches("../"));
        fs::rename(project.folder.join(from), to).unwrap();
        fs::create_dir_all(&project.folder).unwrap();
        project.call(&["resume", sweep]);
        assert_eq!(results(&rows(&project.call(&["export", sweep])), "mesh"), ["fine\n", "fine\nsaved\n"]);
        assert_eq!(project.trail(), ["mesh", "solve"]);
        assert!(!project.in_sweep("").exists());
    }
}

#[test]
fn a_sweep_that_is_moved_under_its_run_stops_that_and_goes_on_in_its_new_place() {
    let mut random = random();
    for _ in 0..rounds().div_ceil(6) {
        let (project, moved) = (pipeline::calm(), Project::new(""));
        let run = project.under_way(&[], random.usize(1..7));
        fs::copy(project.folder.join("s.yaml"), moved.folder.join("s.yaml")).unwrap();
        fs::rename(project.in_sweep(""), moved.folder.join("s.sweep")).unwrap();
        assert!(matches!(run.status(), Some(0 | 1)) && !project.said().contains("failed:"), "{}", project.said());
        moved.run(0, &[]);
        pipeline::assert_complete(&moved);
        pipeline::assert_won_once(&moved);
    }
}

#[test]
#[ignore = "needs root"]
fn a_run_on_another_host_is_seen_obeyed_and_not_joined() {
    let project = Project::new(WAITING);
    let run = project.under_way(&ON_ANOTHER_HOST, 2);
    assert_mentions(&project.run(2, &[]), &["already running", "on elsewhere"]);
    assert_mentions(&project.exits(2, &["clean", "s.yaml"]).stderr, &["running"]);
    until("it is seen to run", || project.column("task_status") == ["running"; 2]);
    project.call(&["stop", "s.yaml"]);
    assert_eq!(run.status(), Some(143));
    project.write("go", "");
    project.run(0, &[]);
}

#[test]
#[ignore = "needs root"]
fn of_two_hosts_that_start_at_once_one_runs_the_sweep() {
    for _ in 0..rounds().div_ceil(3) {
        let project = Project::new(WAITING);
        let runs = [project.start_under(&ON_ANOTHER_HOST, &[]), project.start(&[])];
        until("one has given way", || runs.iter().any(|run| run.state() == 'Z'));
        project.write("go", "");
        let mut statuses = runs.map(Background::status);
        statuses.sort();
        assert_eq!((statuses, project.trail().len()), ([Some(0), Some(2)], 2));
    }
}

#[test]
fn a_namesake_of_this_host_is_not_taken_for_its_earlier_boot() {
    let project = Project::new(WAITING);
    drop(project.under_way(&[], 2));
    rewrite_owner(&project, "boot", 0);
    project.write("go", "");
    assert_mentions(&project.run(2, &[]), &["already running"]);
}

#[test]
fn a_run_that_wakes_to_find_a_successor_touches_nothing() {
    let project = Project::new(WAITING);
    let sleeper = project.under_way(&[], 2);
    crate::terminals::suspend(&project, &sleeper);
    pretend_elsewhere(&project, 600);
    project.write("go", "");
    project.run(0, &[]);
    let seen = || (fs::read(project.in_sweep("journal/000001")).unwrap(), results(&project.rows(&[]), "attempt"));
    let before = seen();
    sleeper.signal(Signal::CONT);
    assert_eq!(sleeper.status(), Some(1));
    assert_mentions(&project.said(), &["taken over"]);
    until("nothing is left", || project.processes().is_empty());
    assert_eq!(seen(), before);
}

/// Every file below the project, with its content.
fn snapshot(project: &Project) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let files = walkdir::WalkDir::new(project.outside("")).sort_by_file_name().into_iter().map(Result::unwrap);
    files.filter_map(|file| Some((file.path().to_owned(), fs::read(file.path()).ok()?))).collect()
}

#[test]
fn a_folder_of_a_newer_format_is_refused_by_every_command_and_left_alone() {
    let unknown = [200, 1];
    let frame = [&[0xF5, 0x9A, 2, 0, 0, 0][..], &crc32fast::hash(&unknown).to_le_bytes(), &unknown].concat();
    for (file, content) in [("sweep.json", br#"{"format": 2, "id": "new"}"#.to_vec()), ("journal/000002", frame)] {
        let project = Project::new("run: echo > {{out}}/file");
        project.run(0, &[]);
        fs::write(project.in_sweep(file), content).unwrap();
        let before = snapshot(&project);
        for command in "run resume plan status logs export stats report explain describe clean stop".split(' ') {
            assert_mentions(&project.exits(2, &[command, "s.sweep"]).stderr, &["upgrade sweepstake"]);
        }
        assert!(snapshot(&project) == before);
    }
}

#[test]
fn knowledge_of_a_newer_format_is_refused_and_never_tidied_away() {
    let project = Project::new("run: 'true'");
    project.run(0, &[]);
    let file = glob::glob(text(&project.outside("knowledge/v1/*/*.sessions"))).unwrap().next().unwrap().unwrap();
    fs::write(&file, b"SWPKNOW2 and more").unwrap();
    for sweep in ["a", "b", "c", "d", "e"] {
        assert_mentions(&project.run(0, &["--dir", sweep]), &["upgrade sweepstake"]);
    }
    assert_mentions(&project.exits(2, &["knowledge", "forget", "--all"]).stderr, &["upgrade sweepstake"]);
    assert_eq!(read(&file), "SWPKNOW2 and more");

    project.write("newer.jsonl", "{\"sweepstake_knowledge\":2}\n");
    assert_mentions(&project.exits(2, &["knowledge", "import", "newer.jsonl"]).stderr, &["upgrade sweepstake"]);

    fs::rename(project.outside("knowledge/v1"), project.outside("knowledge/v2")).unwrap();
    assert_mentions(&project.exits(2, &["knowledge"]).stderr, &["upgrade sweepstake"]);
    assert_mentions(&project.run(0, &["--dir", "f"]), &["upgrade sweepstake"]);
    assert!(!project.outside("knowledge/v1").exists());
}
