//! `stats`: the totals, and comparing results with `--by` and `--best`.

use serde_json::{Value, json};

use crate::project::*;

/// `loss` is 10 n + seed, but for one task that fails after printing the lowest of all.
const SEEDS: &str = r#"
parameters: {n: [3, 1, 2], seed: 1..3}
run: |
  if [ {{n}}{{seed}} = 13 ]; then echo '{"loss": 0}'; exit 1; fi
  echo '{"loss": {{10 * n + seed}}, "energy": {{seed - n}}, "ok": {{seed > 1}}, "tag": "x"}'
"#;

fn ran(spec: &str, status: i32) -> Project {
    let project = Project::new(spec);
    project.run(status, &["-j", "2"]);
    project
}

fn stats(project: &Project, options: &[&str]) -> Value {
    serde_json::from_str(&project.call(&[&["stats", "s.yaml", "--json"], options].concat())).unwrap()
}

fn each(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).unwrap().clone()).collect()
}

#[test]
fn groups_cover_the_done_tasks_in_the_order_of_the_spec() {
    let project = ran(SEEDS, 1);
    let groups = &stats(&project, &["--by", "n"])["by"];
    assert_eq!((each(groups, "/params/n"), each(groups, "/done")), (json!(["3", "1", "2"]), json!([3, 2, 3])));
    assert_eq!(
        groups[0]["measures"]["loss"],
        json!({"count": 3, "mean": 32.0, "deviation": 1.0, "min": 31.0, "max": 33.0})
    );
    assert_eq!(
        (&groups[1]["measures"]["loss"]["min"], &groups[1]["measures"]["ok"]["mean"]),
        (&json!(11.0), &json!(0.5))
    );
    assert!(groups[0]["measures"]["tag"].is_null() && groups[0]["measures"]["task_peak_memory_bytes"]["count"] == 3);
    assert_mentions(&project.call(&["stats", "s.yaml", "--by", "n,seed"]), &["loss:", "deviation", "task_seconds:"]);
}

#[test]
fn the_best_are_at_the_end_that_is_asked_for_or_that_the_name_implies() {
    let project = ran(SEEDS, 1);
    let best = |options: &[&str]| stats(&project, &[&["--top", "2", "--best"], options].concat())["best"].clone();
    assert_eq!(each(&best(&["loss"])[0]["top"], "/value"), json!([11.0, 12.0]));
    assert_eq!(
        each(&best(&["loss", "--high"])[0]["top"], "/params"),
        json!([{"n": "3", "seed": "3"}, {"n": "3", "seed": "2"}])
    );
    assert_eq!(each(&best(&["energy"]), "/order"), json!(["lowest", "highest"]));
    assert_eq!(each(&best(&["loss", "--by", "n"])[0]["top"], "/mean"), json!([11.5, 22.0]));
    assert_eq!(each(&best(&["loss", "--only", "n > 1"])[0]["top"], "/value"), json!([21.0, 22.0]));
    assert_mentions(&project.call(&["stats", "s.yaml", "--best", "time"]), &["lowest task_seconds, of 8 tasks"]);
    assert_mentions(&project.exits(2, &["stats", "s.yaml", "--best", "los"]).stderr, &["`los`", "loss, energy"]);
    assert_mentions(&project.exits(2, &["stats", "s.yaml", "--by", "sed"]).stderr, &["`sed`", "n, seed"]);
}

#[test]
fn steps_are_compared_each_for_itself() {
    let spec = "parameters: {n: [1, 2]}\nmetrics: {m: 'm=(.*)'}\nsteps:\n  a: {run: 'echo m={{n}}'}\n  \
                b: {needs: [a], run: 'echo m={{n}}00'}\n  c: {needs: [b], per: [], run: echo m=7}";
    let all = stats(&ran(spec, 0), &["--by", "n"]);
    assert_eq!(each(&all["by"], "/step"), json!(["a", "a", "b", "b"]));
    assert_eq!(each(&all["by"], "/measures/m/mean"), json!([1.0, 2.0, 100.0, 200.0]));
    assert_eq!(
        (&all["steps"]["b"]["task_seconds"]["count"], &all["steps"]["c"]["tasks"]["done"]),
        (&json!(2), &json!(1))
    );
}

#[test]
fn one_task_on_four_cores_uses_at_most_a_quarter() {
    let project = Project::new("run: sleep 0.2");
    project.run(0, &["-j", "4"]);
    let all = project.stats();
    let figure = |pointer| all.pointer(pointer).and_then(Value::as_f64).unwrap();
    let (held, seconds) = (figure("/task_seconds/sum"), figure("/seconds"));
    assert!((held / (4.0 * seconds) - 1e-6..=0.25).contains(&figure("/utilisation")), "{all:#}");
    assert_eq!(
        (figure("/resources/local/utilisation"), figure("/tasks_per_second")),
        (figure("/utilisation"), 1.0 / seconds)
    );
}

#[test]
fn a_sweep_that_has_not_run_or_has_wholly_failed_has_sensible_statistics() {
    let project = Project::new("parameters: {v: [\"\\e[2J\", b]}\nrun: printf '\\033]0;x\\007 error' >&2; exit 3");
    assert_mentions(&project.call(&["stats", "s.yaml"]), &["0 of 2 done", "nothing has run"]);
    project.run(1, &[]);
    let text = project.call(&["stats", "s.yaml"]);
    assert_mentions(&text, &["2 failed", "exit code 3"]);
    assert!(!text.contains(['\x1b', '\x07']) && !text.contains("NaN"), "{text}");
    assert_mentions(&project.call(&["stats", "s.yaml", "--by", "v"]), &["no task is done"]);
    assert!(project.stats()["prediction"].is_null());
}

#[test]
fn values_and_names_cannot_steer_the_terminal() {
    let project = ran("parameters: {v: [\"\\e[2J\"]}\nrun: |\n  echo '{\"m\\u001b[H\": 1}'", 0);
    for options in [["--by", "v"], ["--best", "m\x1b[H"]] {
        let text = project.call(&[&["stats", "s.yaml"], &options[..]].concat());
        assert!(text.contains("\\u{1b}[2J") && text.contains("m\\u{1b}[H") && !text.contains('\x1b'), "{text}");
    }
}
