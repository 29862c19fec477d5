//! Files on their way to a host that does not see the project, and back.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::host::Host;
use crate::project::{Project, assert_mentions, read, results};
use crate::sandbox::Sandbox;

fn mirrored(spec: &str) -> (Project, Host) {
    let project = Project::new(spec);
    let host = Host::new(&project, "node", "mirror: true, cores: 2");
    (project, host)
}

#[test]
fn inputs_and_sources_go_out_and_results_come_back() {
    let (project, host) = mirrored(
        "parameters: {i: 1..6}\ninputs: [data, ../above]\nrun: ./job.sh {{i}} > {{out}}/r; echo {{i}} > models/{{i}}.pt; pwd",
    );
    project.write("job.sh", "#!/bin/sh\n. ./lib.sh\necho $1 $word $(cat data/in.txt ../above)");
    fs::set_permissions(project.folder.join("job.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    for (name, text) in [("lib.sh", "word=w"), ("data/in.txt", "in\n"), ("../above", "up"), ("models/README", "")] {
        project.write(name, text);
    }
    project.run(0, &[]);
    assert_eq!(results(&project.rows(&[]), "r"), (1..=6).map(|i| format!("{i} w in up\n")).collect::<Vec<_>>());
    assert!((1..=6).all(|i| read(project.folder.join(format!("models/{i}.pt"))) == format!("{i}\n")));
    assert!(project.call(&["logs", "s.yaml", "--only", "i == 1"]).starts_with(host.scratch().to_str().unwrap()));
    host.await_tidiness();
}

#[test]
fn a_host_that_sees_the_project_works_in_it() {
    let project = Project::new("run: pwd > {{out}}/r");
    let _host = Host::new(&project, "node", "cores: 1");
    project.run(0, &[]);
    assert_eq!(results(&project.rows(&[]), "r"), [format!("{}\n", project.folder.display())]);
}

#[test]
fn the_next_sweep_finds_its_input_in_the_cache_although_a_task_spoiled_it() {
    let (project, host) = mirrored("inputs: [in]\nrun: cat in > {{out}}/r; echo spoiled > in");
    project.write("in", "payload");
    let cached = |folder: &str| {
        assert_mentions(&project.run(0, &["--dir", folder]), &["`in`", "clashes"]);
        assert_eq!(results(&project.rows(&["--dir", folder]), "r"), ["payload"]);
        host.await_tidiness();
        let files = fs::read_dir(host.scratch().join("cache")).unwrap().map(|file| file.unwrap().metadata().unwrap());
        files.map(|found| (found.ino(), found.created().ok())).collect::<Vec<_>>()
    };
    let first = cached("a.sweep");
    assert_eq!((first.len(), cached("b.sweep"), read(project.folder.join("in"))), (1, first, "payload".into()));
}

#[test]
fn clean_empties_the_cache_of_a_host_that_answers_and_the_next_run_fills_it_again() {
    let (project, host) = mirrored("inputs: [in]\nrun: cat in > {{out}}/r");
    project.write("in", "payload");
    project.run(0, &[]);
    host.await_tidiness();
    let cached = || fs::read_dir(host.scratch().join("cache")).unwrap().count();
    assert_mentions(&project.call(&["clean", "s.yaml", "--dry-run"]), &["1 file in the cache on node"]);
    project.call(&["clean", "s.yaml", "--yes", "--local"]);
    fs::write(host.home.join("down"), "").unwrap();
    assert_mentions(&project.exits(0, &["clean", "s.yaml", "--yes"]).stderr, &["node", "no route"]);
    assert_eq!(cached(), 1);
    host.mend();
    project.call(&["clean", "s.yaml", "--yes"]);
    assert_eq!(cached(), 0);
    project.call(&["clean", "s.yaml", "--yes", "--redo"]);
    project.run(0, &[]);
    assert_eq!((results(&project.rows(&[]), "r"), cached()), (vec!["payload".into()], 1));
}

#[test]
fn upstream_results_and_tables_reach_the_tasks_that_need_them() {
    let (project, _host) = mirrored(
        r#"
parameters: {i: 1..3}
steps:
  make: {run: "echo {{i}} > {{out}}/v"}
  double: {needs: [make], run: "cat {{make.out}}/v {{make.out}}/v > {{out}}/v"}
  gather:
    needs: [double]
    per: []
    run: grep -o '/.*results/[^,"]*' {{double.table}} | while read -r out; do cat "$out/v"; done > {{out}}/v
"#,
    );
    project.run(0, &[]);
    assert_eq!(results(&project.rows(&["--step", "gather"]), "v"), ["1\n1\n2\n2\n3\n3\n"]);
}

#[test]
fn a_failure_for_want_of_a_file_names_it_and_keeps_the_attempts_out() {
    let (project, _host) = mirrored("run: echo partial > {{out}}/note; cat data/forgotten.csv");
    project.write("data/forgotten.csv", "1");
    assert_mentions(&project.run(1, &[]), &["`inputs: [data/forgotten.csv]`"]);
    let files = walkdir::WalkDir::new(project.folder.join("s.sweep")).into_iter().map(Result::unwrap);
    assert!(files.filter(|file| file.file_name() == "note").any(|file| read(file.path()) == "partial\n"));
}

#[test]
fn a_large_file_that_another_attempt_is_writing_comes_back_only_whole() {
    // The second task opens its file and waits; the first ends meanwhile, and the third then looks at our folder.
    let (project, _host) = mirrored(
        r#"
parameters: {i: 1..3}
policy: {order: listed}
run: |
  await() { until grep -qs $1 "$TRAIL"; do sleep 0.02; done; }
  here=$(dirname "$TRAIL")/project
  case {{i}} in
    1) await opened; echo done > one;;
    2) exec > two; seq 300000; echo opened >> "$TRAIL"; await looked; echo second half;;
    3) until [ -e "$here/one" ]; do sleep 0.02; done; sleep 0.2; ls "$here" > {{out}}/seen; echo looked >> "$TRAIL";;
  esac
"#,
    );
    project.run(0, &[]);
    assert_eq!(results(&project.rows(&[])[2..], "seen"), ["one\ns.sweep\ns.yaml\n"]);
    assert!(read(project.folder.join("two")).ends_with("300000\nsecond half\n"));
}

#[test]
fn a_finished_tasks_lines_come_back_although_the_files_last_writer_fails() {
    // The second task holds both files open until the first one's line is here, and then fails.
    let (project, _host) = mirrored(
        r#"
parameters: {i: 1..2}
retries: never
run: |
  exec >> small 3>> large
  case {{i}} in
    1) until grep -qs opened "$TRAIL"; do sleep 0.02; done; echo one; seq 300000 >&3;;
    2) echo opened >> "$TRAIL"; until [ -s "$(dirname "$TRAIL")/project/small" ]; do sleep 0.02; done; exit 1;;
  esac
"#,
    );
    project.run(1, &[]);
    assert_eq!(read(project.folder.join("small")), "one\n");
    assert_eq!(read(project.folder.join("large")).lines().count(), 300_000);
}

#[test]
fn what_several_hosts_append_to_one_file_is_all_kept_and_the_user_is_told() {
    let project = Project::new(
        "parameters: {i: 1..30}\nrun: |
           echo >> $TRAIL; until [ $(wc -l < $TRAIL) -ge 3 ]; do sleep 0.02; done
           echo {{i}} >> results.csv",
    );
    let _hosts = ["a", "b", "c"].map(|name| Host::new(&project, name, "mirror: true, cores: 1"));
    assert_mentions(&project.run(0, &[]), &["`results.csv`", "clashes/1", "not joined"]);
    let files = walkdir::WalkDir::new(&project.folder).into_iter().map(Result::unwrap);
    let all: String = files.filter(|file| file.file_name() == "results.csv").map(|file| read(file.path())).collect();
    let mut lines: Vec<u32> = all.lines().map(|line| line.parse().unwrap()).collect();
    lines.sort();
    assert_eq!(lines, Vec::from_iter(1..=30));
}

#[test]
fn an_input_that_is_read_again_and_again_moves_to_local_scratch() {
    let (mut project, other_disk) = (Project::new(""), tempfile::tempdir_in("/dev/shm").unwrap());
    project.folder = other_disk.path().canonicalize().unwrap();
    let spec = "parameters: {i: 1..8}\npure: true\npolicy: {order: listed}\ninputs: [in]\n";
    project.write("s.yaml", &format!("{spec}run: [sh, job.sh, in, '{{{{out}}}}']"));
    project.write("job.sh", r#"echo "$1" > "$2/path"; exec perl reader.pl "$1""#);
    project.write(
        "reader.pl",
        "open my $f, '<', $ARGV[0] or die; for (1..60) { sysseek $f, 0, 0; 1 while sysread $f, my $b, 65536; \
         sysseek $f, int rand 4e6, 0; select undef, undef, undef, 0.005 }",
    );
    project.write("in", &"x".repeat(4 << 20));
    let host = Host::new(&project, "node", "cores: 1");
    project.run(0, &[]);
    let paths = results(&project.rows(&[]), "path");
    assert!(paths[0] == "in\n" && paths[7].starts_with(host.scratch().to_str().unwrap()), "{paths:?}");
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn a_folder_of_the_same_name_is_not_taken_for_ours() {
    let project = Project::new("inputs: [in]\nrun: cat in > {{out}}/r");
    project.write("in", "ours");
    let sandbox = Sandbox::start(&project, "host1", "cores: 1");
    let double = sandbox.path("host1", project.folder.to_str().unwrap());
    fs::create_dir_all(double.join("s.sweep/work")).unwrap();
    fs::write(double.join("in"), "theirs").unwrap();
    project.run(0, &[]);
    assert_eq!(results(&project.rows(&[]), "r"), ["ours"]);
}

#[test]
fn a_script_above_the_folder_goes_out_with_the_configuration_that_it_names() {
    let (project, _host) = mirrored("run: sh ../src/job.sh > {{out}}/r");
    project.write("../src/job.sh", "cat base.yaml");
    project.write("base.yaml", "a: 1");
    project.run(0, &[]);
    assert_eq!(results(&project.rows(&[]), "r"), ["a: 1"]);
}

#[test]
fn an_input_that_takes_ages_to_hash_holds_up_neither_other_tasks_nor_an_interrupt() {
    let (project, _host) = mirrored("steps:\n  vast: {inputs: [vast], run: 'true'}\n  small: {run: echo >> $TRAIL}");
    fs::File::create(project.folder.join("vast")).unwrap().set_len(1 << 40).unwrap();
    let run = project.start(&[]);
    crate::project::until("the other task has run", || !project.trail().is_empty());
    run.signal(rustix::process::Signal::INT);
    assert_eq!(run.status(), Some(130));
}

#[test]
fn a_file_that_grows_on_a_host_keeps_the_lines_of_a_local_writer_that_has_it_open() {
    use std::io::Write;
    let project = Project::new(
        "parameters: {i: 1..2}\nrun: |
           if [ -e $TRAIL ]; then until [ -e $TRAIL.gate ]; do sleep 0.02; done; fi
           echo >> $TRAIL; echo far >> results.csv",
    );
    let _host = Host::new(&project, "far", "mirror: true, cores: 1");
    let (run, path) = (project.start(&[]), project.folder.join("results.csv"));
    crate::project::until("the first line came", || path.exists());
    let mut local = fs::File::options().append(true).open(&path).unwrap();
    project.write("../trail.gate", "");
    assert_eq!(run.status(), Some(0));
    local.write_all(b"near\n").unwrap();
    assert_eq!(read(path), "far\nfar\nnear\n");
}
