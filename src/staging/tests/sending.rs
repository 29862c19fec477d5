//! Files on their way to a host.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use super::rig::*;
use crate::facts::{AttemptId, Exit};
use crate::protocol::{Report, Request};
use crate::staging::{Freight, Out};

const MB: usize = 1 << 20;

#[test]
fn a_host_that_sees_our_folders_gets_no_mirror_and_no_probe_is_left() {
    let mut rig = Rig::with(|home, _| home.always_mirror = false);
    write(rig.here("in"), "x");
    rig.start(1, &["in"]);
    assert_eq!((rig.end(1, 0), rig.prefix.clone(), rig.sent), (Exit::Code(0), None, 0));
    assert_eq!(fs::read_dir(&rig.home.sweep_folder).unwrap().count(), 1);
}

#[test]
fn files_arrive_with_their_modes_even_from_above_the_folder() {
    let mut rig = Rig::new();
    for (name, content) in [("bin/job", "code"), ("data/empty", ""), ("data/twin", "code"), ("../above", "up")] {
        write(rig.here(name), content);
    }
    fs::set_permissions(rig.here("bin/job"), fs::Permissions::from_mode(0o750)).unwrap();
    rig.start(1, &["bin/job", "data", "../above"]);
    assert_eq!(["data/empty", "data/twin", "../above"].map(|name| read(rig.there(name))), ["", "code", "up"]);
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&rig.there("bin/job")), mode(&rig.there("data/twin")) & 0o111), (0o750, 0));
    assert_eq!([mode(&rig.premises.cache), mode(&rig.premises.mirror)], [0o700; 2]);
    assert_eq!(rig.sent, 6);
}

#[test]
fn a_file_crosses_once_in_this_sweep_or_the_next() {
    let mut rig = Rig::new();
    write(rig.here("in"), noise(1, MB));
    rig.start(1, &["in"]);
    rig.launch(2, &["in"]);
    assert!(
        std::iter::from_fn(|| rig.shipper.try_next()).any(|out| matches!(out, Out::Launch(_))),
        "it did not go at once"
    );
    rig.next_sweep();
    assert!(!rig.there("in").exists());
    rig.start(3, &["in"]);
    assert_eq!((fs::read(rig.there("in")).unwrap(), rig.sent), (noise(1, MB), MB));
    assert_eq!(rig.held, [rig.freight(&["in"]).inputs[0].files[0].1]);
}

#[test]
fn an_input_that_a_task_edits_or_removes_is_restored_from_the_cache() {
    let mut rig = Rig::new();
    write(rig.here("a"), "one");
    write(rig.here("b"), "two");
    rig.start(1, &["a", "b"]);
    write(rig.there("a"), "eno");
    fs::remove_file(rig.there("b")).unwrap();
    rig.end(1, 0);
    rig.start(2, &["a", "b"]);
    assert_eq!([rig.there("a"), rig.there("b"), rig.here("a"), rig.here("b")].map(read), ["one", "two", "one", "two"]);
    assert_eq!((rig.sent, read(rig.here("s.sweep/clashes/1/a"))), (6, "eno".into()));
}

#[test]
fn a_damaged_cache_entry_is_sent_again() {
    let mut rig = Rig::new();
    write(rig.here("in"), "good");
    rig.start(1, &["in"]);
    rig.next_sweep();
    fs::read_dir(&rig.premises.cache).unwrap().for_each(|entry| write(entry.unwrap().path(), "evil"));
    rig.start(2, &["in"]);
    assert_eq!((read(rig.there("in")), rig.sent), ("good".into(), 8));
}

#[test]
fn cache_and_mirror_stay_within_their_bound() {
    let mut rig = Rig::with(|_, premises| premises.cache_bytes = Some(3 * MB as u64));
    for (attempt, size) in (1..=12).map(|attempt| (attempt, if attempt == 5 { 4 * MB } else { MB })) {
        let name = format!("data/{attempt}");
        write(rig.here(&name), noise(attempt, size));
        rig.start(attempt, &[&name]);
        assert_eq!(fs::read(rig.there(&name)).unwrap(), noise(attempt, size));
        rig.end(attempt, 0);
        let count = |folder: &Path| fs::read_dir(folder).unwrap().count();
        assert!(count(&rig.premises.cache) <= 3 && count(&rig.there("data")) <= 4);
        assert_eq!(rig.held.len(), count(&rig.premises.cache));
    }
    rig.start(13, &["data/1"]);
    assert!(rig.there("data/1").exists());
}

#[test]
fn a_launch_overtakes_a_prefetch_which_then_goes_on() {
    let mut rig = Rig::new();
    write(rig.here("later"), noise(1, 12 * MB));
    write(rig.here("now"), noise(2, 16 * MB));
    rig.shipper.prefetch(rig.freight(&["later"]));
    rig.until(|rig| rig.sent > 0);
    rig.start(1, &["now"]);
    assert!(rig.sent < 24 * MB);
    rig.until(|rig| rig.held.len() == 2);
    assert_eq!(rig.sent, 28 * MB);
}

#[test]
fn a_recall_drops_only_what_no_other_launch_wants() {
    let mut rig = Rig::new();
    write(rig.here("own"), noise(1, 16 * MB));
    write(rig.here("common"), noise(2, MB));
    rig.launch(1, &["own", "common"]);
    rig.launch(2, &["common"]);
    rig.until(|rig| rig.sent > 0);
    assert!(rig.shipper.intercept(&Request::Recall(AttemptId(1))));
    rig.take(|out| matches!(out, Out::Report(Report::Returned(AttemptId(1)))).then_some(()));
    assert_eq!(rig.launched().attempt.0, 2);
    rig.end(2, 0);
    assert!(rig.sent < 2 * MB && fs::read_dir(&rig.premises.cache).unwrap().count() == 1);
}

#[test]
fn a_transfer_goes_on_where_the_link_broke() {
    let mut rig = Rig::new();
    write(rig.here("in"), noise(1, 8 * MB));
    rig.launch(1, &["in"]);
    for megabytes in [1, 3, 5] {
        rig.until(|rig| rig.sent > megabytes * MB);
        rig.reconnect();
    }
    rig.launched();
    assert!(fs::read(rig.there("in")).unwrap() == noise(1, 8 * MB));
    assert!(rig.sent <= 8 * MB, "{} bytes were sent", rig.sent);
}

#[test]
fn a_file_that_is_not_what_the_task_was_promised_fails_the_launch() {
    let mut rig = Rig::new();
    write(rig.here("in"), "old");
    let freight = rig.freight(&["in"]);
    write(rig.here("in"), "new");
    rig.shipper.launch(launch(1, &["true"]), freight);
    assert!(matches!(rig.ended(), (1, Exit::NotStarted(why)) if why.contains("project/in: it was edited")));
    rig.start(2, &["in"]);
    assert_eq!(read(rig.there("in")), "new");
}

#[test]
fn an_upstream_result_is_mirrored_whole_but_not_sent_to_the_host_that_made_it() {
    let mut rig = Rig::new();
    rig.start(1, &[]);
    write(rig.there("s.sweep/work/1/mesh"), noise(1, MB));
    rig.end(1, 0);
    rig.shipper.acknowledge(AttemptId(1));
    let result = rig.here("s.sweep/result");
    fs::rename(rig.here("s.sweep/work/1"), &result).unwrap();
    fs::create_dir(result.join("empty")).unwrap();
    symlink(result.join("mesh"), result.join("link")).unwrap();
    rig.shipper.launch(launch(2, &["true"]), Freight { upstream: vec![result], ..Freight::default() });
    rig.launched();
    assert!(fs::read(rig.there("s.sweep/result/link")).unwrap() == noise(1, MB) && rig.sent == 0);
    assert!(rig.there("s.sweep/result/empty").is_dir() && !rig.there("s.sweep/work/1").exists());
}

#[test]
fn a_folder_that_the_command_writes_into_exists_there_too() {
    let mut rig = Rig::new();
    fs::create_dir(rig.here("models")).unwrap();
    rig.shipper.launch(launch(1, &["train", "--to=models/1/last.pt", "other/x"]), Freight::default());
    rig.launched();
    assert_eq!(["models", "models/1", "other"].map(|name| rig.there(name).is_dir()), [true, false, false]);
}

#[test]
fn a_reread_input_on_a_shared_file_system_is_read_from_a_copy_among_its_neighbours() {
    let scratch = tempfile::tempdir_in("/dev/shm").unwrap();
    let mut rig = Rig::with(|home, premises| (home.always_mirror, premises.mirror) = (false, scratch.path().join("m")));
    ["data/a.bam", "data/a.bam.bai", "data/once", "labels"].iter().for_each(|name| write(rig.here(name), name));
    let freight = Freight { reread: vec!["data/a.bam".into()], ..rig.freight(&["data"]) };
    rig.shipper.launch(launch(1, &["view", "--in=data/a.bam", "data/once", "see data/a.bam"]), freight);
    let argv = rig.launched().argv.unwrap();
    let copy = Path::new(argv[1].strip_prefix("--in=").unwrap());
    assert!(copy.starts_with(scratch.path()) && !copy.is_symlink() && argv[2..] == ["data/once", "see data/a.bam"]);
    let found = [copy.to_owned(), copy.with_added_extension("bai"), copy.with_file_name("../labels")].map(read);
    assert_eq!(found, ["data/a.bam", "data/a.bam.bai", "labels"]);
    rig.close();
    assert!(!copy.exists() && rig.here("labels").exists());
}

#[test]
fn an_input_with_an_absolute_path_is_not_sent_but_compared_with_the_hosts_own() {
    let mut rig = Rig::new();
    let outside = rig.place.path().join("reference");
    write(outside.clone(), "x");
    rig.start(1, &[outside.to_str().unwrap()]);
    assert_eq!((rig.sent, rig.warnings.len()), (0, 0));
    rig.next_sweep();
    rig.launch(2, &[outside.to_str().unwrap()]);
    let listing = rig.withhold();
    fs::remove_file(&outside).unwrap();
    rig.deliver(listing);
    rig.launched();
    assert!(matches!(&rig.warnings[..], [warning] if warning.contains("reference is missing or different on node")));
}
