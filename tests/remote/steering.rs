//! `set` on other hosts.

use crate::host::Host;
use crate::project::{Project, read, until};

#[test]
fn a_host_is_added_to_a_running_sweep_and_then_given_more_slots() {
    let project = Project::new(
        "resources: {here: {cores: 1}}\nparameters: {i: 1..4}\n\
         run: echo $SWEEPSTAKE_RESOURCE >> $TRAIL; until test -e $TRAIL.go; do sleep 0.02; done; echo {{i}}",
    );
    let host = Host::new(&project, "far", "cores: 1");
    let entry = read(project.outside("config/sweepstake/resources.yaml"));
    let run = project.start(&[]);
    until("one runs", || project.trail().len() == 1);
    project.call(&["set", "s.yaml", &format!("add={entry}")]);
    until("the host runs one", || project.trail().len() == 2);
    project.call(&["set", "s.yaml", "far.slots=3"]);
    until("the host runs three", || project.trail() == ["far", "far", "far", "here"]);
    std::fs::write(project.outside("trail.go"), "").unwrap();
    assert_eq!(run.status(), Some(0));
    for i in 1..=4 {
        assert_eq!(project.call(&["logs", "s.yaml", "--only", &format!("i == {i}")]), format!("{i}\n"));
    }
    host.await_tidiness();
}
