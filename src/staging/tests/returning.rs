//! Files on their way back from a host.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::time::Duration;

use super::rig::*;
use crate::facts::{AttemptId, Exit};
use crate::protocol::Request;
use crate::staging::ToEngine;
use crate::staging::message::Piece;

const MB: usize = 1 << 20;

/// Lets the clock that stamps files move on.
fn tick() {
    std::thread::sleep(Duration::from_millis(50));
}

#[test]
fn out_comes_back_whole_from_a_success_and_from_a_failure() {
    let mut rig = Rig::new();
    for (attempt, code) in [(1, 0), (2, 3)] {
        rig.start(attempt, &[]);
        let (name, odd) = (format!("s.sweep/work/{attempt}"), OsStr::from_bytes(b"a/\xff\n"));
        let (here, there) = (rig.here(&name), rig.there(&name));
        write(there.join(odd), noise(attempt, MB));
        write(there.join("nothing"), "");
        fs::create_dir(there.join("empty")).unwrap();
        symlink(there.join(odd), there.join("a/last")).unwrap();
        assert_eq!(rig.end(attempt, code), Exit::Code(code));
        fs::remove_dir_all(there).unwrap();
        assert!(fs::read(here.join("a/last")).unwrap() == noise(attempt, MB));
        assert!(here.join("empty").is_dir() && read(here.join("nothing")).is_empty());
    }
}

#[test]
fn a_small_result_overtakes_a_large_one_which_a_stop_gives_up() {
    let mut rig = Rig::new();
    for (attempt, size) in [(1, 32 * MB), (2, 10)] {
        rig.start(attempt, &[]);
        write(rig.there(&format!("s.sweep/work/{attempt}/r")), noise(attempt, size));
    }
    (1..=2).for_each(|attempt| rig.report_end(attempt, 0));
    assert_eq!(rig.ended(), (2, Exit::Code(0)));
    assert!(!rig.shipper.intercept(&Request::Stop(AttemptId(1))));
    assert_eq!(rig.ended(), (1, Exit::Stopped));
    assert!(rig.returned < 16 * MB && !rig.here("s.sweep/work/1/r").exists());
}

#[test]
fn a_broken_link_loses_nothing_that_was_on_its_way_back() {
    let mut rig = Rig::new();
    rig.start(1, &[]);
    let names = ["s.sweep/work/1/r", "models/a", "models/b"];
    names.iter().zip(0..).for_each(|(name, seed)| write(rig.there(name), noise(seed, 4 * MB)));
    rig.report_end(1, 0);
    for megabytes in [1, 9] {
        rig.until(|rig| rig.returned > megabytes * MB);
        rig.reconnect();
        rig.report_end(1, 0);
    }
    assert_eq!(rig.ended(), (1, Exit::Code(0)));
    assert!(names.iter().zip(0..).all(|(name, seed)| fs::read(rig.here(name)).unwrap() == noise(seed, 4 * MB)));
    assert_eq!((rig.warnings.len(), fs::read_dir(&rig.home.sweep_folder).unwrap().count()), (0, 2));
}

#[test]
fn what_a_success_wrote_elsewhere_comes_back_and_what_a_failure_wrote_does_not() {
    let mut rig = Rig::new();
    rig.start(1, &[]);
    write(rig.there("models/1"), "half");
    rig.end(1, 1);
    rig.start(2, &[]);
    ["models/deep/2", "__pycache__/m.pyc", "../beyond"].iter().for_each(|name| write(rig.there(name), "whole"));
    rig.end(2, 0);
    assert_eq!(read(rig.here("models/deep/2")), "whole");
    assert!(["models/1", "__pycache__", "../beyond"].iter().all(|name| !rig.here(name).exists()));
    assert!(matches!(&rig.warnings[..], [warning] if warning.contains("beyond")));
}

#[test]
fn a_clash_is_kept_aside_and_named() {
    let mut rig = Rig::new();
    write(rig.here("mine"), "precious");
    write(rig.here("same"), "equal");
    for (attempt, content) in [(1, "first"), (2, "second")] {
        rig.start(attempt, &[]);
        ["mine", "shared", ".git/hooks/pre-commit"].iter().for_each(|name| write(rig.there(name), content));
        write(rig.there("same"), "equal");
        rig.end(attempt, 0);
        tick();
    }
    let names = ["mine", "shared", "s.sweep/clashes/1/mine", "s.sweep/clashes/2/mine"];
    assert_eq!(names.map(|name| read(rig.here(name))), ["precious", "second", "first", "second"]);
    assert!(!rig.here(".git").exists() && rig.warnings.len() == 3);
    assert!(rig.warnings.iter().any(|warning| warning.contains("`mine`") && warning.ends_with("clashes/1/mine")));
}

/// The contents of all that is kept aside, sorted.
fn aside(rig: &Rig) -> Vec<String> {
    let entries = walkdir::WalkDir::new(rig.here("s.sweep/clashes")).into_iter().flatten();
    let mut texts: Vec<_> = entries.filter(|entry| entry.path().is_file()).map(|entry| read(entry.path())).collect();
    texts.sort();
    texts
}

fn succeed(rig: &mut Rig, attempt: u64, name: &str, content: &str) {
    rig.start(attempt, &[]);
    write(rig.there(name), content);
    assert_eq!(rig.end(attempt, 0), Exit::Code(0));
    tick();
}

#[test]
fn one_tasks_file_is_kept_when_another_replaces_it_but_not_when_it_grows() {
    let mut rig = Rig::new();
    rig.start(1, &[]);
    for (attempt, content) in [(2, "a"), (3, "b"), (4, "bc")] {
        succeed(&mut rig, attempt, "model", content);
    }
    assert_eq!((read(rig.here("model")), aside(&rig)), ("bc".into(), vec!["a".into()]));
    assert!(matches!(&rig.warnings[..], [warning] if warning.contains("clashes/1/model")));
}

#[test]
fn a_later_run_replaces_the_sweeps_own_files_but_not_one_that_the_user_edited() {
    let mut rig = Rig::new();
    for (attempt, name) in (1..).zip(["model", "log", "edited"]) {
        succeed(&mut rig, attempt, name, &format!("old {name}"));
    }
    write(rig.here("edited"), "mine");
    write(rig.here("s.sweep/brought.jsonl"), read(rig.here("s.sweep/brought.jsonl")) + "{\"path\":\"to");
    write(rig.here("s.sweep/.arriving-0-0"), "left by a kill");
    rig.next_sweep();
    for (attempt, (name, content)) in
        (4..).zip([("model", "new"), ("model", "newer"), ("log", "old log+"), ("edited", "x")])
    {
        succeed(&mut rig, attempt, name, content);
    }
    assert_eq!(["model", "log", "edited"].map(|name| read(rig.here(name))), ["newer", "old log+", "mine"]);
    assert_eq!(aside(&rig), ["old model", "x"]);
    assert!(rig.warnings.len() == 2 && !rig.here("s.sweep/.arriving-0-0").exists());
}

#[test]
fn an_interrupted_attempts_file_gives_way_to_the_winners() {
    let mut rig = Rig::new();
    rig.start(1, &[]);
    write(rig.there("r"), "partial");
    succeed(&mut rig, 2, "other", "");
    rig.end(1, 130);
    rig.next_sweep();
    succeed(&mut rig, 3, "r", "final");
    assert_eq!((read(rig.here("r")), aside(&rig)), ("final".into(), vec!["partial".into()]));
}

#[test]
fn a_losers_file_does_not_push_out_the_winners() {
    let mut rig = Rig::new();
    (1..=2).for_each(|attempt| rig.start(attempt, &[]));
    succeed(&mut rig, 3, "r", "final");
    write(rig.there("r"), "partial");
    rig.end(1, 1);
    rig.end(2, 0);
    assert_eq!((read(rig.here("r")), aside(&rig)), ("final".into(), vec!["partial".into()]));
}

#[test]
fn a_file_behind_the_users_link_is_kept_aside_for_that_reason() {
    let mut rig = Rig::new();
    symlink(rig.place.path(), rig.here("res")).unwrap();
    succeed(&mut rig, 1, "res/r", "a");
    succeed(&mut rig, 2, "res/r", "ab");
    assert_eq!(aside(&rig), ["ab"]);
    assert!(matches!(&rig.warnings[..], [warning] if warning.contains("the link `res`")));
}

#[test]
fn a_link_that_leads_out_is_refused() {
    let mut rig = Rig::new();
    rig.start(1, &[]);
    write(rig.there("s.sweep/work/1/r"), "kept");
    symlink("../../..", rig.there("s.sweep/work/1/up")).unwrap();
    symlink(rig.place.path(), rig.there("door")).unwrap();
    assert_eq!((rig.end(1, 0), rig.warnings.len()), (Exit::Code(0), 2));
    assert!(!rig.here("s.sweep/work/1/up").is_symlink() && !rig.here("door").is_symlink());
}

#[test]
fn a_bad_path_or_damaged_bytes_fail_the_attempt() {
    let rewrites: [fn(&mut ToEngine); 2] = [
        |message| {
            if let ToEngine::Piece(_, Piece::Begin { path, .. }) = message {
                *path = "../escaped".into();
            }
        },
        |message| {
            if let ToEngine::Piece(_, Piece::Data(bytes)) = message {
                bytes.0[0] ^= 1;
            }
        },
    ];
    for (tamper, name) in rewrites.into_iter().flat_map(|tamper| [(tamper, "s.sweep/work/1/r"), (tamper, "r")]) {
        let mut rig = Rig::new();
        rig.tamper = tamper;
        rig.start(1, &[]);
        write(rig.there(name), "content");
        assert!(matches!(rig.end(1, 0), Exit::MissingOutput(_)));
        let files =
            walkdir::WalkDir::new(rig.place.path()).into_iter().flatten().filter(|entry| entry.path().is_file());
        assert_eq!(files.map(|entry| entry.into_path()).collect::<Vec<_>>(), [rig.there(name)]);
    }
}
