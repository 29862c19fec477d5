//! A wall clock that jumps, or differs from the file system's.

use std::fs;

use crate::host::Host;
use crate::places::pretend_elsewhere;
use crate::project::*;
use crate::rig::*;

/// The words that give a command, and what it starts, a wall clock that `set_clock` moves.
fn faked(project: &Project) -> Vec<String> {
    let library = ["lib*", "lib/*-linux-gnu"].map(|folder| format!("/usr/{folder}/faketime/libfaketimeMT.so.1"));
    let library = library.iter().flat_map(|pattern| glob::glob(pattern).unwrap()).next().expect("no libfaketime");
    let settings = ["env", "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1", "NO_FAKE_STAT=1"].map(String::from);
    let library = format!("LD_PRELOAD={}", library.unwrap().display());
    settings
        .into_iter()
        .chain([library, format!("FAKETIME_TIMESTAMP_FILE={}", project.outside("clock").display())])
        .collect()
}

fn set_clock(project: &Project, offset: &str) {
    project.write("../clock.new", offset);
    fs::rename(project.outside("clock.new"), project.outside("clock")).unwrap();
}

#[test]
#[ignore = "needs libfaketime"]
fn a_jump_times_nothing_out_and_makes_no_straggler() {
    for (offset, is_remote) in [("+3d", false), ("-3d", false), ("+3d", true), ("-3d", true)] {
        let spec = WAITING.replace("1..2", "1..6").replace("resources: {here: {cores: 2}}", "timeout: 10m");
        let project = Project::new(&spec.replace("test -e go", "test -e go -o -e go-{{n}}"));
        let _host = is_remote.then(|| Host::new(&project, "far", "cores: 2"));
        set_clock(&project, "+0");
        let faked = faked(&project);
        let faked: Vec<&str> = faked.iter().map(String::as_str).collect();
        let run = project.start_under(&faked, if is_remote { &[] } else { &["-j", "2"] });
        until("two tasks run", || project.trail().len() == 2);
        set_clock(&project, offset);
        (1..=4).for_each(|n| project.write(&format!("go-{n}"), ""));
        let ages = || {
            let standing = fs::read(project.in_sweep("cache/standing.json")).unwrap_or_default();
            let standing: serde_json::Value = serde_json::from_slice(&standing).unwrap_or_default();
            let running = standing["running"].as_array().into_iter().flatten();
            let late = running.filter(|attempt| attempt["attempt"].as_u64() > Some(2));
            late.map(|attempt| attempt["seconds"].as_f64().unwrap()).collect::<Vec<_>>()
        };
        until("an attempt has begun since the jump", || !ages().is_empty());
        assert!(ages().iter().all(|age| (0.0..600.0).contains(age)), "{offset}: {:?}", ages());
        project.write("go", "");
        assert_eq!(run.status(), Some(0), "{}", project.said());
        assert_eq!(project.outcomes(), ["won"; 6]);
        assert!(project.column("task_seconds").iter().all(|it| (0.0..600.0).contains(&it.parse().unwrap())));
        assert!(project.stats()["seconds"].as_f64().unwrap() >= 0.0);
        project.call(&["report", "s.yaml", "-o", "report.html"]);
    }
}

#[test]
#[ignore = "needs libfaketime"]
fn a_host_with_a_wrong_clock_neither_takes_over_a_live_run_nor_waits_for_a_dead_one() {
    let project = Project::new(WAITING);
    let faked = faked(&project);
    let faked: Vec<&str> = faked.iter().map(String::as_str).collect();
    drop(project.under_way(&[], 2));
    until("the run has gone", || project.processes().is_empty());
    project.write("go", "");

    pretend_elsewhere(&project, 0);
    set_clock(&project, "+1h");
    assert_mentions(&project.exits_under(&faked, 2, &["run", "s.yaml"]).stderr, &["already running"]);
    pretend_elsewhere(&project, 600);
    set_clock(&project, "-1h");
    project.exits_under(&faked, 0, &["run", "s.yaml"]);
}
