//! The knowledge base as sweeps use it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use super::*;
use crate::facts::*;

fn program() -> Program {
    Program::new("solve --n {{n}}", &FileSet::default(), Path::new("/study"))
}

fn base() -> (TempDir, Knowledge) {
    let folder = TempDir::new().unwrap();
    let base = Knowledge::at(folder.path().join("knowledge"));
    (folder, base)
}

fn recorder(base: &Knowledge, sweep: &str) -> Recorder {
    let resources = vec![("a".into(), "host".into()), ("b".into(), "host".into())];
    Recorder::new(base.clone(), sweep, vec![Subject { step: "run".into(), program: program() }], resources)
}

fn attempt(n: u64, outcome: Outcome) -> Attempt {
    let (resource, usage) = (ResourceId(n as u32 % 2), Usage { seconds: 2.0, ..Usage::default() });
    Attempt { id: AttemptId(n), step: StepId(0), resource, time: n as f64, cores: 1, outcome, usage }
}

fn sweep(base: &Knowledge, name: &str, points: std::ops::Range<u64>) {
    let mut recorder = recorder(base, name);
    for n in points {
        let parameters = vec![("n".into(), n.to_string())];
        recorder.record(attempt(n, Outcome::Won), || Details { parameters, ..Details::default() });
        if n % 10_000 == 1 {
            recorder.flush().unwrap();
        }
    }
    recorder.finish().unwrap();
}

fn files(base: &Knowledge) -> Vec<PathBuf> {
    fs::read_dir(base.folder(&program())).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn contents(base: &Knowledge) -> Contents {
    Contents { sessions: base.sessions().unwrap().items, logs: base.logs().unwrap().items }
}

fn query(base: &Knowledge, sql: &str) -> Result<Vec<String>, Error> {
    let mut rows = Vec::new();
    Database::new(&contents(base))?.query(sql, |row| {
        rows.push(row.join(" "));
        Ok::<_, Error>(())
    })?;
    Ok(rows.split_off(1))
}

#[test]
fn other_sweeps_are_recalled_oldest_first() {
    let (_folder, base) = base();
    sweep(&base, "later", 5..7);
    sweep(&base, "earlier", 0..2);
    sweep(&base, "this", 8..9);
    let recalled = base.recall(&program(), "this").items;
    assert_eq!(recalled.iter().map(|record| &record.parameters[0].1).collect::<Vec<_>>(), ["0", "1", "5", "6"]);
}

#[test]
fn a_huge_sweep_is_counted_exactly_and_stored_small() {
    let (_folder, base) = base();
    sweep(&base, "huge", 0..100_000);
    assert_eq!(query(&base, "SELECT resource, won FROM totals").unwrap(), ["a 50000", "b 50000"]);
    let [file] = &files(&base)[..] else { panic!("superseded files stayed") };
    assert!(file.metadata().unwrap().len() < 30_000);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(base.path().metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn sweeps_that_finish_at_once_lose_and_double_nothing() {
    let (_folder, base) = base();
    std::thread::scope(|scope| {
        for thread in 0..6 {
            let base = &base;
            scope.spawn(move || (0..8).for_each(|round| sweep(base, &format!("{thread}/{round}"), 0..60)));
        }
    });
    assert_eq!(query(&base, "SELECT sum(won), count(DISTINCT sweep) FROM totals").unwrap(), ["2880 48"]);
    sweep(&base, "last", 0..1);
    assert!(files(&base).len() < 4);
}

#[test]
fn a_failure_keeps_its_last_verdict_and_no_environment_value() {
    let (_folder, base) = base();
    let mut recorder = recorder(&base, "s");
    let (cause, env) = ("hunter22 was refused".into(), vec![("PASSWORD".into(), "hunter22".into())]);
    recorder.record(attempt(0, Outcome::Failed(Fault::Command)), || Details { cause, env, ..Details::default() });
    recorder.flush().unwrap();
    recorder.blame(AttemptId(0), Fault::Resource);
    recorder.finish().unwrap();
    for table in ["failures", "attempts"] {
        let rows = query(&base, &format!("SELECT fault, cause FROM {table}")).unwrap();
        assert_eq!(rows, ["resource $PASSWORD was refused"]);
    }
}

#[test]
fn damage_costs_only_the_damaged_file_and_is_cleared_in_time() {
    let (_folder, base) = base();
    sweep(&base, "first", 0..3);
    let path = files(&base).remove(0);
    let whole = fs::read(&path).unwrap();
    sweep(&base, "second", 3..5);
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 0x10;
        for damaged in [&flipped, &whole[..at]] {
            fs::write(&path, damaged).unwrap();
            let found = base.recall(&program(), "");
            assert_eq!((found.items.len(), found.troubles.len()), (2, 1));
        }
    }
    (0..2).for_each(|_| sweep(&base, "more", 5..6));
    assert!(base.recall(&program(), "").troubles.is_empty());
}

#[test]
fn a_place_that_cannot_hold_a_folder_gives_errors_and_recovers() {
    let (_folder, base) = base();
    fs::write(base.path(), "a file").unwrap();
    assert_eq!(base.recall(&program(), "").troubles.len(), 1);
    let mut recorder = recorder(&base, "s");
    recorder.record(attempt(0, Outcome::Won), Details::default);
    assert!(recorder.flush().is_err());
    fs::remove_file(base.path()).unwrap();
    recorder.finish().unwrap();
    assert_eq!(base.recall(&program(), "").items.len(), 1);
}

#[test]
fn an_export_imports_once() {
    let ((_here, here), (_there, there)) = (base(), base());
    sweep(&here, "s", 0..9);
    let mut text = Vec::new();
    export(&contents(&here), &mut text).unwrap();
    assert_eq!(there.absorb(import(&text[..]).unwrap().sessions).unwrap(), 1);
    assert_eq!(there.absorb(import(&text[..]).unwrap().sessions).unwrap(), 0);
    assert_eq!(there.sessions().unwrap().items, here.sessions().unwrap().items);
    assert!(matches!(import(&text[..text.len() - 9]), Err(Error::Import { line: 2, .. })));
    assert!(matches!(import(&b""[..]), Err(Error::Import { line: 1, .. })));
}

#[test]
fn forgetting_takes_one_resource_or_all() {
    let (_folder, base) = base();
    sweep(&base, "s", 0..9);
    assert_eq!(base.forget(|_| false, None).unwrap(), 0);
    assert_eq!(base.forget(|_| true, Some("b")).unwrap(), 4);
    assert_eq!(query(&base, "SELECT DISTINCT resource FROM attempts").unwrap(), ["a"]);
    assert_eq!(base.forget(|_| true, None).unwrap(), 5);
    assert!(!base.folder(&program()).exists());
}

#[test]
fn sql_reads_parameters_and_writes_nothing() {
    let (folder, base) = base();
    sweep(&base, "s", 0..12);
    assert_eq!(query(&base, "SELECT count(*) FROM attempts WHERE parameters ->> 'n' > 9").unwrap(), ["2"]);
    let made = folder.path().join("made.db");
    let (attach, vacuum) = (format!("ATTACH '{}' AS x", made.display()), format!("VACUUM INTO '{}'", made.display()));
    for sql in ["DELETE FROM attempts RETURNING step", "SELECT 1; DROP TABLE files", "", &attach, &vacuum] {
        assert!(query(&base, sql).is_err(), "{sql}");
    }
    assert!(!made.exists());
}

#[test]
fn the_format_is_frozen() {
    let (_folder, base) = base();
    let mut recorder = recorder(&base, "s");
    let files = vec![FileUse { path: "in".into(), size: 1, read: 2, access: Access::Random }];
    let trace = Trace { samples: vec![Sample { memory: 3, progress: Some(0.5), ..Sample::default() }], files };
    let details = Details { parameters: vec![("n".into(), "1".into())], cause: "x".into(), trace, env: vec![] };
    recorder.record(attempt(1, Outcome::Failed(Fault::Timeout)), || details);
    recorder.finish().unwrap();
    let session = Session { id: 7, ..base.sessions().unwrap().items.remove(0) };
    assert_eq!(xxhash_rust::xxh3::xxh3_64(&file::encode(&[session])), 901_441_276_653_682_370);
}

fn log(ids: std::ops::Range<usize>, shift: f64) -> Log {
    let job = |id: usize| {
        let submitted = id as f64 + shift;
        Job { id: id.to_string().into(), submitted, started: Some(submitted), seen: submitted, ..Job::default() }
    };
    Log { cluster: "alpha".into(), jobs: ids.map(job).collect() }
}

#[test]
fn a_job_is_known_again_in_another_time_zone_but_its_id_may_be_used_again() {
    let (_folder, base) = base();
    let added = [0.0, 19_800.0, 9e6].map(|shift| base.absorb_log(log(0..5, shift)).unwrap());
    assert_eq!((added, base.jobs("alpha").items.len()), ([5, 0, 5], 10));
}

#[test]
fn only_the_latest_jobs_of_a_cluster_are_kept() {
    let (_folder, base) = base();
    let added = [0..MOST_JOBS + 10, 0..20].map(|ids| base.absorb_log(log(ids, 0.0)).unwrap());
    assert_eq!((added, &*base.jobs("alpha").items[0].id), ([MOST_JOBS, 0], "10"));
}

#[test]
fn each_base_has_pseudonyms_of_its_own() {
    let ((_one, here), (_other, there)) = (base(), base());
    let [first, again, elsewhere] = [&here, &here, &there].map(|base| base.pseudonyms().unwrap().of("ann"));
    assert!(first == again && first != elsewhere);
}
