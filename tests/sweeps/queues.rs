//! Sites' logs in the knowledge base, through the commands that users call.

use crate::project::*;

const SACCT: &str = "\u{feff}JobID|Cluster|Partition|User|Submit|Start|End\r
1|alpha|short|annabel|2020-03-01T10:00:00|2020-03-01T10:01:00|2020-03-01T11:00:00\r
2|alpha|short|annabel|2020-03-01T10:00:00|2020-03-01T10:03:00|2020-03-01T11:00:00\r
2|beta|long|annabel|2020-03-01T10:00:00|Unknown|Unknown\r
";
const SWF: &str = "1 0 30 100 4 -1 -1 8 600 -1 1 3 1 -1 2 1 -1 -1\n";

fn waits(project: &Project) -> String {
    project.call(&[
        "knowledge",
        "sql",
        "SELECT cluster, count(*) AS jobs, sum(wait_seconds) AS s FROM waits GROUP BY 1",
    ])
}

#[test]
fn logs_are_imported_once_shown_carried_elsewhere_and_forgotten() {
    let (here, there) = (Project::new(""), Project::new(""));
    here.write("sacct.txt", SACCT);
    here.write("old.swf", SWF);
    for (file, said) in [("sacct.txt", "3 new"), ("sacct.txt", "0 new"), ("old.swf", "1 job of old")] {
        assert_mentions(&here.exits(0, &["knowledge", "import", file]).stderr, &[said]);
    }
    assert_eq!(waits(&here), "cluster,jobs,s\nalpha,2,240\nbeta,1,\nold,1,30\n");
    assert_mentions(&here.call(&["knowledge", "--cluster", "Alpha"]), &["MEDIAN WAIT", "short", "2.0 min"]);

    let exported = here.call(&["knowledge", "export"]);
    assert!(!exported.contains("annabel"));
    there.write("all.jsonl", &exported);
    there.call(&["knowledge", "import", "all.jsonl"]);
    assert_eq!(there.call(&["knowledge", "export"]), exported);

    there.call(&["knowledge", "forget", "--cluster", "beta"]);
    there.call(&["knowledge", "forget", "--resource", "alpha"]);
    there.call(&["knowledge", "forget", "--older-than", "50years"]);
    assert_eq!(waits(&there), "cluster,jobs,s\nalpha,2,240\n");
    assert_mentions(&there.exits(0, &["knowledge", "forget", "--all"]).stderr, &["2 batch jobs"]);
    assert_eq!(waits(&there), "cluster,jobs,s\n");
}

#[test]
fn a_log_that_is_refused_adds_nothing() {
    let project = Project::new("");
    project.write("torn.txt", &SACCT[..SACCT.len() - 12]);
    project.write("two.txt", SACCT);
    assert_mentions(&project.exits(2, &["knowledge", "import", "torn.txt"]).stderr, &["torn.txt:4"]);
    assert_mentions(
        &project.exits(2, &["knowledge", "import", "two.txt", "--cluster", "x"]).stderr,
        &["alpha", "beta"],
    );
    assert_eq!(waits(&project), "cluster,jobs,s\n");
}
