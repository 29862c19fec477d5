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
    assert_eq!((rig.warnings.len(), fs::read_dir(&rig.home.sweep_folder).unwrap().count()), (0, 1));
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
    let names = ["mine", "shared", "s.sweep/clashes/1/mine", "s.sweep/clashes/2/mine", "s.sweep/clashes/2/shared"];
    assert_eq!(names.map(|name| read(rig.here(name))), ["precious", "first", "first", "second", "second"]);
    assert!(!rig.here(".git").exists() && rig.warnings.len() == 5);
    assert!(rig.warnings.iter().any(|warning| warning.contains("`mine`") && warning.ends_with("clashes/2/mine")));
}

#[test]
fn a_file_that_grows_or_that_its_writer_rewrites_is_kept_up_to_date() {
    let mut rig = Rig::new();
    rig.start(1, &[]);
    for (attempt, log) in [(2, "a\n"), (3, "a\nb\n")] {
        rig.start(attempt, &[]);
        write(rig.there("checkpoint"), format!("epoch {attempt}"));
        write(rig.there("log"), log);
        rig.end(attempt, 0);
        tick();
    }
    write(rig.there("checkpoint"), "final");
    rig.end(1, 0);
    tick();
    rig.start(4, &[]);
    write(rig.there("log"), "a\nb\nc\n");
    rig.end(4, 0);
    assert_eq!(["checkpoint", "log"].map(|name| read(rig.here(name))), ["final", "a\nb\nc\n"]);
    assert_eq!(rig.warnings, [""; 0]);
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
