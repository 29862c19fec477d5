//! A journal that is cut short, damaged, or not yet on disk.

use std::fs;
use std::ops::Range;

use sweepstake::facts::{AttemptId, Outcome};
use sweepstake::store::{Claim, Folder, Ledger, Record, RunId, Start};

use crate::host::Host;
use crate::pipeline::{self, TASKS};
use crate::project::*;
use crate::rig::*;

const SEGMENT: &str = "journal/000001";

struct Finished {
    project: Project,
    journal: Vec<u8>,
    records: Vec<(Range<usize>, Record)>,
}

impl Finished {
    fn new(project: Project) -> Finished {
        project.run(0, &[]);
        let (journal, mut records, mut at) = (fs::read(project.in_sweep(SEGMENT)).unwrap(), Vec::new(), 0);
        while at < journal.len() {
            let end = at + 10 + u32::from_le_bytes(journal[at + 2..at + 6].try_into().unwrap()) as usize;
            records.push((at..end, postcard::from_bytes(&journal[at + 10..end]).unwrap()));
            at = end;
        }
        Finished { project, journal, records }
    }

    fn winners(&self) -> impl Iterator<Item = Range<usize>> {
        let has_won = |record: &Record| matches!(record, Record::Ended(_, end) if end.outcome == Outcome::Won);
        self.records.iter().filter(move |(_, record)| has_won(record)).map(|(place, _)| place.clone())
    }

    fn with_journal(&self, bytes: &[u8]) -> Project {
        let copy = self.project.copy();
        fs::write(copy.in_sweep(SEGMENT), bytes).unwrap();
        copy
    }
}

#[test]
fn a_journal_cut_at_any_byte_keeps_the_results_before_the_cut() {
    let (finished, mut random) = (Finished::new(pipeline::calm()), random());
    let before = |cut| finished.winners().filter(|winner| winner.end <= cut).count();
    let project = finished.project.copy();
    let segment = fs::File::options().write(true).open(project.in_sweep(SEGMENT)).unwrap();
    for cut in (0..finished.journal.len()).rev() {
        segment.set_len(cut as u64).unwrap();
        let ledger = Ledger::read(&Folder::open(&project.in_sweep("")).unwrap()).unwrap();
        let results = ledger.entries().values().filter(|entry| entry.result.is_some()).count();
        assert_eq!((results, ledger.damage().count()), (before(cut), 0), "cut at {cut}");
    }

    let tail = finished.winners().nth(TASKS - 2).unwrap().start..finished.journal.len();
    let mut cuts = random.choose_multiple(tail, rounds() / 3);
    cuts.extend(random.choose_multiple(0..finished.journal.len(), rounds() / 6));
    for cut in cuts {
        // A power cut may leave zeros where the file had grown.
        let zeros = vec![0; if random.bool() { 4096 } else { 0 }];
        println!("cut at {cut}, with {} zeros", zeros.len());
        let project = finished.with_journal(&[&finished.journal[..cut], &zeros].concat());
        let accepted = pipeline::accepted(&project);
        assert!(accepted.len() == before(cut) || !zeros.is_empty() && accepted.len() == before(cut) + 1);
        assert!(!project.run(0, &[]).contains("damaged"));
        pipeline::assert_kept(&accepted, &pipeline::assert_complete(&project));
    }
}

#[test]
fn damage_anywhere_is_reported_and_costs_only_what_rests_on_it() {
    let (finished, mut random) = (Finished::new(pipeline::calm()), random());
    let original = pipeline::accepted(&finished.project);
    let middle = finished.records[..finished.records.len() - 1].iter().map(|(place, _)| place.clone());
    let mut places = random.choose_multiple(middle, rounds() / 3);
    places.extend([finished.records[0].0.clone(), finished.winners().next().unwrap()]);
    for place in places {
        let (mut journal, at) = (finished.journal.clone(), random.usize(place.clone()));
        println!("damage at {at}");
        journal[at] ^= random.u8(1..);
        let project = finished.with_journal(&journal);
        for reader in ["status", "stats", "export", "logs", "explain", "describe"] {
            project.exits(0, &[reader, "s.yaml"]);
        }
        assert_mentions(&project.run(0, &["--stale", "rerun"]), &[SEGMENT, "is damaged"]);
        let mut now = pipeline::assert_complete(&project);
        now.retain(|task, token| original[task] != *token);
        // At most a task, the one that needs it, and the last.
        assert!(now.len() <= if finished.winners().any(|winner| winner == place) { 3 } else { 0 }, "{now:?}");
        assert_eq!(glob::glob(text(&project.in_sweep("superseded/*/*"))).unwrap().count(), now.len());
    }
}

#[test]
fn a_winner_that_another_boot_has_set_aside_is_not_taken_up_again() {
    let Finished { project, journal, mut records } = Finished::new(Project::new("run: echo whole > {{out}}/file"));
    let cut = records.iter().find(|(_, record)| matches!(record, Record::Published(_))).unwrap().0.start;
    fs::write(project.in_sweep(SEGMENT), &journal[..cut]).unwrap();
    fs::remove_dir_all(project.in_sweep("results")).unwrap();
    let Record::Opened(mut opening) = records.swap_remove(0).1 else { panic!() };
    let folder = Folder::open(&project.in_sweep("")).unwrap();
    (opening.boot, opening.follows) = ("another".into(), Ledger::read(&folder).unwrap().end());
    let (claim, mut writer) = Claim::after(&folder, opening.follows.0).unwrap();
    writer.append(&Record::Opened(opening));
    writer.sync().unwrap();
    drop(claim);
    project.run(0, &[]);
    assert_eq!(results(&project.rows(&[]), "file"), ["whole\n"]);
}

#[test]
fn a_replay_leaves_out_only_the_starts_that_their_own_run_saw_end() {
    let Finished { project, records, .. } = Finished::new(Project::new("run: 'true'"));
    let Some((_, Record::Ended(start, end))) = records.iter().find(|(_, it)| matches!(it, Record::Ended(..))) else {
        panic!()
    };
    let numbered = |number| Start { attempt: AttemptId(number), ..start.clone() };
    let (started, ended) =
        (|number| Record::Started(numbered(number)), |number| Record::Ended(numbered(number), end.clone()));
    let folder = Folder::open(&project.in_sweep("")).unwrap();
    for run in [[started(2), started(3), ended(3)], [started(2), started(4), ended(2)]] {
        let (_claim, mut writer) = Claim::after(&folder, folder.latest_run().unwrap()).unwrap();
        run.iter().for_each(|record| _ = writer.append(record));
        writer.flush().unwrap();
    }
    let mut starts = Vec::new();
    let note = |run: RunId, record: &Record| {
        if let Record::Started(start) = record {
            starts.push((run.0, start.attempt.0));
        }
    };
    Ledger::read(&folder).unwrap().replay().for_each(note).unwrap();
    assert_eq!(starts, [(2, 2), (3, 4)]);
}

#[test]
#[ignore = "needs strace"]
fn a_step_that_is_not_pure_leaves_for_a_host_only_once_that_is_on_disk() {
    let project = Project::new("run: date +%s.%N >> $TRAIL\nsteps: {first: {pure: true}, second: {needs: first}}");
    let (_host, segment) = (Host::new(&project, "far", "cores: 1"), project.in_sweep(SEGMENT));
    let slow_syncs = ["strace", "-fqq", "-bexecve", "-o/dev/null", "--inject=fdatasync:delay_enter=1s", "-P"];
    project.exits_under(&[&slow_syncs[..], &[text(&segment)]].concat(), 0, &["run", "s.yaml"]);
    let starts: Vec<f64> = project.trail().iter().map(|line| line.parse().unwrap()).collect();
    assert!(starts[1] - starts[0] >= 1.0, "{starts:?}");
}

#[test]
#[ignore = "needs strace"]
fn a_result_whose_sync_fails_is_never_accepted() {
    let project = Project::new("run: echo >> $TRAIL; echo whole > {{out}}/result");
    let file = project.in_sweep("work/1/result");
    let failing = ["strace", "-fqq", "-bexecve", "-o/dev/null", "--inject=fsync:error=EIO", "-P", text(&file)];
    project.exits_under(&failing, 1, &["run", "s.yaml"]);
    assert_eq!(project.column("task_status"), ["stale"]);
    project.exits_under(&["env"], 0, &["run", "s.yaml", "--stale", "rerun"]);
    assert_eq!((project.column("task_status"), project.trail().len()), (vec!["done".to_owned()], 2));
}
