//! A pipeline whose results show whether they are whole, which attempt made them, and from what.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::project::*;

/// Each result holds a random token twice, written some time apart, and the tokens of those that it needs. `solve`
/// ends only by going on from a checkpoint, and fails if that is torn. `LINGER` stands for more of every command.
const SPEC: &str = r#"
parameters: {n: 1..3}
resources: {one: {cores: 2}, two: {cores: 2}}
setup: |
  read token < /proc/sys/kernel/random/uuid; echo $token > {{out}}/first; echo $token >> $TRAIL
  LINGER
steps:
  mesh:
    run: echo $token > {{out}}/last
  solve:
    needs: [mesh]
    pure: true
    checkpoint: {every: 0.05s}
    run: |
      cd {{checkpoint}}; test "$(cat a)" = "$(cat b)"
      trap 'cp {{out}}/first a; sleep 0.01; cp a b; exit' USR1
      until test -e b; do sleep 0.01; done
      cat {{mesh.out}}/last > {{out}}/from; echo $token > {{out}}/last
  gather:
    needs: [solve]
    per: []
    pure: true
    run: |
      RACE
      tail -n +2 {{solve.table}} | while read row; do cat "${row##*,}/last"; done > {{out}}/from
      echo $token > {{out}}/last
"#;
pub const TASKS: usize = 7;

/// The token of each task that is done, by step and point.
pub type Accepted = BTreeMap<(String, String), String>;

pub fn calm() -> Project {
    Project::new(&SPEC.replace("LINGER", "").replace("RACE", ""))
}

/// Every attempt starts a daemon, and the last task can be won only by a replica.
pub fn unruly() -> Project {
    let race = "exec 9> $TRAIL.race; if flock -n 9; then sleep 600; fi";
    Project::new(&SPEC.replace("LINGER", "(setsid sleep 600 &); sleep 0.01").replace("RACE", race))
}

/// Checks that each is whole.
#[track_caller]
pub fn accepted(project: &Project) -> Accepted {
    let done = project.rows(&[]).into_iter().filter(|row| row["task_status"] == "done");
    done.map(|row| ((row["task_step"].clone(), row["n"].clone()), token(Path::new(&row["task_out"])))).collect()
}

#[track_caller]
pub fn token(result: &Path) -> String {
    assert_eq!(read(result.join("first")), read(result.join("last")), "{}", result.display());
    read(result.join("last"))
}

/// Every task is done, each from the results that stand now.
#[track_caller]
pub fn assert_complete(project: &Project) -> Accepted {
    let (rows, accepted) = (project.rows(&[]), accepted(project));
    assert_eq!(accepted.len(), TASKS, "{:?}", column(&rows, "task_status"));
    for row in rows.iter().filter(|row| row["task_step"] != "mesh") {
        let is_needed = |(step, n): &(String, String)| match row["task_step"].as_str() {
            "solve" => step == "mesh" && *n == row["n"],
            _ => step == "solve",
        };
        let needed: String = accepted.iter().filter(|(task, _)| is_needed(task)).map(|(_, token)| &**token).collect();
        assert_eq!(read(Path::new(&row["task_out"]).join("from")), needed, "{row:?}");
    }
    assert_eq!(project.count_in_sweep("work"), 0);
    accepted
}

#[track_caller]
pub fn assert_kept(before: &Accepted, after: &Accepted) {
    before.iter().for_each(|(task, token)| assert_eq!(after.get(task), Some(token), "{task:?} lost its result"));
}

/// No task has won twice or failed by itself. Gives the attempts.
#[track_caller]
pub fn assert_won_once(project: &Project) -> Vec<Row> {
    let attempts = project.rows(&["--attempts"]);
    let winners: Vec<_> = attempts.iter().filter(|attempt| attempt["attempt_outcome"] == "won").collect();
    let tasks: BTreeSet<_> = winners.iter().map(|attempt| &attempt["task_id"]).collect();
    assert_eq!((winners.len(), tasks.len(), project.count_in_sweep("superseded")), (TASKS, TASKS, 0));
    attempts
}
