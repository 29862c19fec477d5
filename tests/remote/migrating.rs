//! Checkpoints that travel between hosts which share no files.

use std::fs;

use sweepstake::host::process::Signal;

use crate::host::Host;
use crate::project::{Project, column, read, results, until};
use crate::sandbox::Sandbox;

/// Saves the resources that it has been on, an old file and a link, and checks them when it goes on.
const TRAVELLER: &str = r#"
checkpoint: {grace: 50s}
run: |
  cd {{checkpoint}}; trail=${TRAIL:-/tmp/trail}
  if [ -e latest ]; then sha256sum -c sum; test $(stat -c %Y deep/weights) = 1000; fi
  way="$(cat latest || true) $SWEEPSTAKE_RESOURCE"
  save() {
    while [ -e $trail.hold ]; do touch $trail.held; sleep 0.02; done
    mkdir -p deep; head -c 3000000 /dev/urandom > deep/weights; sha256sum deep/weights > sum; touch -d @1000 deep/weights
    echo $way > deep/way; ln -sf "$PWD/deep/way" latest
    exit
  }
  trap save USR1
  echo >> $trail
  until [ -e $trail.finish ]; do sleep 0.02; done
  echo $way > {{out}}/way
"#;

#[test]
fn a_checkpoint_comes_home_and_goes_out_again_to_any_host() {
    let project = Project::new(TRAVELLER);
    let hosts = [("a", true), ("b", true), ("c", false)]
        .map(|(name, mirror)| Host::new(&project, name, &format!("mirror: {mirror}, cores: 1")));
    for (before, name) in ["a", "a", "c", "b"].into_iter().enumerate() {
        let run = project.start(&["--on", name]);
        until("it runs", || project.trail().len() > before);
        run.signal(Signal::INT);
        assert_eq!(run.status(), Some(130));
    }
    project.write("../trail.finish", "");
    project.run(0, &["--on", "a"]);
    assert_eq!(results(&project.rows(&[]), "way"), ["a a c b a\n"]);
    assert_eq!(project.folder.join("s.sweep/checkpoints").read_dir().unwrap().count(), 0);
    hosts.iter().for_each(Host::await_tidiness);
}

#[test]
fn a_save_that_outlives_its_run_is_collected_by_the_next() {
    for mirror in [true, false] {
        let project = Project::new(TRAVELLER);
        let _host = Host::new(&project, "a", &format!("mirror: {mirror}, cores: 1"));
        project.write("../trail.hold", "");
        let run = project.start(&[]);
        until("it runs", || project.trail().len() == 1);
        run.signal(Signal::INT);
        until("it is saving", || project.outside("trail.held").exists());
        drop(run);
        fs::remove_file(project.outside("trail.hold")).unwrap();
        project.write("../trail.finish", "");
        project.run(0, &[]);
        assert_eq!(results(&project.rows(&[]), "way"), ["a a\n"]);
    }
}

#[test]
fn an_attempt_saves_before_its_lease_ends_though_no_run_is_alive() {
    for mirror in [true, false] {
        let project = Project::new(TRAVELLER);
        let _host = Host::new(&project, "a", &format!("mirror: {mirror}, cores: 1, lease: 8s"));
        project.write("../trail.hold", "");
        let run = project.start(&[]);
        until("it runs", || project.trail().len() == 1);
        drop(run);
        until("it is saving", || project.outside("trail.held").exists());
        fs::remove_file(project.outside("trail.hold")).unwrap();
        project.write("../trail.finish", "");
        project.run(0, &[]);
        assert_eq!(results(&project.rows(&[]), "way"), ["a a\n"]);
    }
}

#[test]
fn what_a_program_saved_by_itself_with_no_run_alive_outlives_its_host() {
    let project = Project::new(
        "checkpoint: {grace: 0.1s}\nrun: |
           echo >> $TRAIL; until [ -e $TRAIL.save ]; do sleep 0.02; done
           echo $SWEEPSTAKE_ATTEMPT >> {{checkpoint}}/way
           test $SWEEPSTAKE_ATTEMPT = 2 || sleep 600
           cp {{checkpoint}}/way {{out}}",
    );
    let host = Host::new(&project, "a", "cores: 1");
    let run = project.start(&[]);
    until("it runs", || project.trail().len() == 1);
    drop(run);
    project.write("../trail.save", "");
    until("its save was kept", || project.folder.join("s.sweep/checkpoints/1").exists());
    sweepstake::host::process::signal(host.stewards()[0], Signal::KILL);
    project.run(0, &[]);
    assert_eq!(results(&project.rows(&[]), "way"), ["1\n2\n"]);
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn a_task_moves_between_ssh_hosts_and_outlives_the_death_of_one() {
    let project = Project::new(TRAVELLER);
    let sandbox = Sandbox::start(&project, "[host1, host2, host3]", "cores: 1, lease: 5s");
    let (run, mut way) = (project.start(&[]), Vec::new());
    let mut next_host = || {
        let find = |way: &[&str]| {
            ["host1", "host2", "host3"].into_iter().find(|host| !way.contains(host) && sandbox.trail(host) > 0)
        };
        until("it runs on a new host", || find(&way).is_some());
        way.extend(find(&way));
        way[way.len() - 1]
    };
    let first = next_host();
    project.call(&["set", "s.yaml", &format!("drain=lab/{first}")]);
    sandbox.act("kill-host", &[next_host()]);
    let last = next_host();
    fs::write(sandbox.path(last, "/tmp/trail.finish"), "").unwrap();
    assert_eq!(run.status(), Some(0), "{}", read(project.outside("stderr")));
    assert_eq!(results(&project.rows(&[]), "way"), [format!("lab/{first} lab/{last}\n")]);
    assert_eq!(column(&project.rows(&["--attempts"]), "attempt_kind")[..2], ["first", "migration"]);
}

#[test]
fn what_a_program_writes_to_out_after_its_own_save_does_not_spoil_that_save() {
    let project = Project::new(
        "checkpoint: {grace: 0.1s}\nretries: 1\nrun: |
           test -e {{checkpoint}}/state && exit
           echo whole > {{out}}/best; echo > {{checkpoint}}/state
           until [ -e $TRAIL.gate ]; do sleep 0.02; done
           echo torn > {{out}}/best; exit 1",
    );
    let _host = Host::new(&project, "a", "cores: 1");
    let run = project.start(&[]);
    until("its save was kept", || project.folder.join("s.sweep/checkpoints/1").exists());
    project.write("../trail.gate", "");
    assert_eq!(run.status(), Some(0));
    assert_eq!(results(&project.rows(&[]), "best"), ["whole\n"]);
}
