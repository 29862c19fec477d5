//! `report`: what the page holds, and what a browser makes of it.

use std::process::Command;

use crate::project::*;

const HOSTILE: &str = r#"
resources: {'a': {cores: 2}}
parameters:
  v: ['</script><script>document.title="owned"</script>', '"><img src=x onerror=document.title="owned">', "\e[2J", bad]
  n: [9, 10, 100]
env: {TOKEN: hunter2}
run: |
  test {{v}} != bad || { printf '<b>boom</b> \033]0;x\007\n' >&2; exit 3; }
  touch {{out}}/f; echo '{"<i>loss</i>": {{ 1000 - n }}, "odd": "NaN"}'
"#;

fn page(project: &Project) -> String {
    project.call(&["report", "s.yaml"])
}

#[test]
fn values_and_logs_stay_text_and_nothing_of_this_machine_is_in_the_page() {
    let project = Project::new(HOSTILE);
    project.run(1, &[]);
    let page = page(&project);
    assert_mentions(
        &page,
        &["Finished with failures", "&lt;b&gt;boom&lt;/b&gt; \\u{1b}]0;x", "&lt;i&gt;loss", "\\u{1b}[2J"],
    );
    assert_eq!(page.matches("<script").count(), 1);
    for unwanted in ["<img", "<i>", "\x1b", "hunter2", "http:", "https:", project.folder.to_str().unwrap()] {
        assert!(!page.contains(unwanted), "{unwanted}");
    }
}

#[test]
fn charts_give_the_median_over_the_other_parameters() {
    let project = Project::new(
        "parameters: {a: [1, 2], b: [x, y], s: [0, 1, 8]}\nrun: echo y={{ 10 * a + s }}\nmetrics: {y: 'y=(.*)'}",
    );
    project.run(0, &[]);
    let wanted = ["a=2: median 21\n6 tasks, 20 to 28", "Highest <b>28</b> at <code>a=2 b=x s=8", "8, 1: 18 (2 tasks)"];
    assert_mentions(&page(&project), &wanted);
    project.edit("echo", "echo ");
    assert_mentions(&page(&project), &["12 stale results", "nothing to chart"]);
}

#[test]
fn a_sweep_that_has_not_run_is_running_or_has_wholly_failed_says_so() {
    let project =
        Project::new("parameters: {n: 1..2}\nrun: echo {{n}} >> $TRAIL; until test -e go; do sleep 0.05; done; exit 4");
    assert_mentions(&page(&project), &["Not run yet", "2 pending"]);
    assert!(!project.folder.join("s.sweep").exists());
    let run = project.start(&["-j", "2"]);
    until("both run", || page(&project).matches("\nrunning, ").count() == 2);
    assert_mentions(&page(&project), &["Still running"]);
    project.write("go", "");
    assert_eq!(run.status(), Some(1));
    assert_mentions(&page(&project), &["no task succeeded", "exit code 4"]);
}

#[test]
fn a_race_is_drawn_and_its_saving_is_called_an_estimate() {
    let pools = "resources: {quick: {cores: 3, env: {NAP: '0.1'}}, slow: {cores: 1, env: {NAP: '300'}}}";
    let project = Project::new(&format!("{pools}\nparameters: {{n: 1..8}}\npure: true\nrun: sleep $NAP"));
    project.run(0, &[]);
    assert_mentions(
        &page(&project),
        &["\nlost a race, ", r#"<line class="link""#, "Saved (estimate)", "Races that replicas won"],
    );
}

#[test]
fn the_table_of_a_huge_sweep_is_cut_and_keeps_what_matters() {
    let project = Project::new("parameters: {n: 1..3}\nrun: test {{n}} != 2");
    project.run(1, &[]);
    project.edit("1..3", "1..100000000");
    let page = page(&project);
    assert_mentions(&page, &["of 100,000,000 tasks", "<td>2</td><td>failed</td>", "<td>3</td><td>done</td>"]);
    assert!(page.len() < 2_000_000);
}

#[test]
fn the_spec_is_not_overwritten() {
    let project = Project::new("run: 'true'");
    project.exits(2, &["report", "s.yaml", "-o", "s.yaml"]);
    assert_eq!(read(project.folder.join("s.yaml")), "run: 'true'");
}

/// What `browsing.js` finds when it uses the page as a reader would.
fn browse(project: &Project) -> serde_json::Value {
    let reader = format!("<script type=\"module\">{}</script></body>", include_str!("browsing.js"));
    project.write("page.html", &page(project).replace("</body>", &reader));
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    chromium.args(["--disable-component-update", "--disable-sync", "--window-size=500,900", "--dump-dom"]);
    chromium.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", project.outside("browser").display()));
    let output = chromium.arg(project.folder.join("page.html")).output().expect("chromium is installed");
    let dom = String::from_utf8_lossy(&output.stdout);
    let found = dom.split_once("<pre id=\"found\">").and_then(|(_, rest)| rest.split_once("</pre>"));
    serde_json::from_str(found.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr))).0).unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_the_table_sorts_and_filters_and_a_choice_changes_the_charts() {
    let project = Project::new(HOSTILE);
    project.run(1, &[]);
    let wanted = serde_json::json!({
        "title": "s · sweep report",
        "fetched": 0,
        "overflows": false,
        "ascending": "9 9 9 9 10 10 10 10 100 100 100 100",
        "descending": "100 100 100 100 10 10 10 10 9 9 9 9",
        "filtered": ["100 10 9", "10 10 10 10", "10 10 10 9 9 9", ""],
        "charted": "run time",
    });
    assert_eq!(browse(&project), wanted);
}
