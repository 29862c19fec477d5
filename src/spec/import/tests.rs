//! What imported specs say.

use super::*;

fn file(text: &str, count: Option<u32>) -> Result<Imported, SpecError> {
    from_file(&Source::inline("w.yaml", text), &[], count)
}

fn hydra(command: &str, count: Option<u32>) -> Result<Imported, SpecError> {
    from_hydra_command(&command.split(' ').map(str::to_owned).collect::<Vec<_>>(), count)
}

#[track_caller]
fn says(imported: Result<Imported, SpecError>, lines: &[&str], notes: &[&str]) {
    let imported = imported.unwrap_or_else(|error| panic!("{error}"));
    for line in lines {
        assert!(imported.text.lines().any(|found| found.trim() == *line), "{line} is not in\n{}", imported.text);
    }
    for note in notes {
        assert!(imported.notes.concat().contains(note), "{note} is not in {:?}", imported.notes);
    }
}

#[track_caller]
fn refused(imported: Result<Imported, SpecError>, words: &str) {
    let error = imported.unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

#[test]
fn a_grid_keeps_its_values_as_python_prints_them() {
    let sweep = "program: t.py\nmethod: grid\nmetric: {name: loss}\nearly_terminate: {type: hyperband}\nparameters:
  depth: {min: 2, max: 4}
  drop-out: {values: [0, 0.50, 0.00001, 1e-3], distribution: uniform}
  odd: {values: [true, 'true', null, off, '1.0', [1, a], 'a: b']}
  one: {values: 3}
  call: {value: relu(x)}
  net: {parameters: {width: {distribution: q_uniform, min: 8, max: 32, q: 8}}}";
    let lines = [
        "depth: 2..4",
        "drop-out: [0, 0.5, 1e-05, 0.001]",
        r#"odd: [True, true, None, False, 1.0, "[1, 'a']", "a: b"]"#,
        "one: 3",
        r#"call: ["relu(x)"]"#,
        "net.width: range(8, 32, 8)",
        "run: python t.py {{args()}}",
    ];
    says(
        file(sweep, None),
        &lines,
        &["`metric`", "`early_terminate`", "`distribution` of `drop-out`", "`values` of `one`", "`net.NAME`"],
    );
}

#[test]
fn a_random_search_draws_every_parameter() {
    let sweep = "program: t.py\nmethod: bayes\nparameters:
  a: {distribution: log_uniform, min: -2, max: 0}
  b: {distribution: q_log_uniform_values, min: 8, max: 256, q: 8}
  c: {min: 1, max: 3}
  d: {min: 0, max: 0.5}
  e: {values: [x, y], probabilities: [0.25, 0.75]}
  f: {distribution: q_normal, mu: 5}";
    let lines = [
        "a: loguniform(0.1353352832366127, 1.0)",
        "b: loguniform(8, 256, 8)",
        "c: randint(1, 3)",
        "d: uniform(0, 0.5)",
        "e: choice(x, y, y, y)",
        "f: normal(5, 1, 1)",
        "sample: {count: 9, method: sobol}",
    ];
    says(file(sweep, Some(9)), &lines, &["bayes"]);
    says(file(&format!("run_cap: 9\n{sweep}"), None), &lines, &[]);
    let uneven = format!("e: choice({}y)", "x, ".repeat(100));
    says(file(&sweep.replace("0.25, 0.75", "0.999, 0.001"), Some(9)), &[&uneven], &["hundredths"]);
    refused(file(sweep, None), "--count");
    refused(file(&sweep.replace("bayes", "grid"), None), "w.yaml:4");
    refused(file(&sweep.replace("q_normal", "beta"), Some(9)), "`beta`");
}

#[test]
fn command_macros_pass_the_values_as_the_agent_would() {
    let with = |parameters: &str, words: &str| {
        file(&format!("method: grid\nparameters: {parameters}\ncommand: [t, {words}]"), None)
    };
    let plain = "{amp: {values: [true, false]}, n: {value: 1}}";
    for (words, run) in [
        ("'${args_no_hyphens}'", "run: t {{overrides()}}"),
        ("'${args_json}'", "run: t {{json()}}"),
        ("'${args_no_boolean_flags}'", r#"run: "t {{flag(\"--amp\", `amp`)}} --n={{n}}""#),
        ("'${args_no_equals}', 'a b/${envvar:X}'", "run: t --amp {{amp}} --n {{n}} 'a b/'\"$X\""),
    ] {
        says(with(plain, words), &[run], &[]);
    }
    says(with("{out: {value: a}}", "'${args}'"), &["out_: a", "run: t --out={{out_}}"], &["`out_`"]);
    let nested = with("{g: {parameters: {a: {values: [null, [1]]}, b: {value: x}}}}", "'${args_json}'");
    says(nested, &[r#"g.a: [null, "[1]"]"#, r#"run: "t '{ \"g\": { \"a\": {{g.a}}, \"b\": \"{{g.b}}\" } }'""#], &[]);
    refused(with(plain, "--fast"), "defaults");
}

#[test]
fn hydra_overrides_keep_their_keys_and_sweep_at_top_level_commas() {
    let command = "A=1 python -m app --config-name c -m db@x=a,b +k=range(0,3) ++l=[1,2],[3] s='a,b' ~old e=a\\,b hydra/launcher=joblib";
    let run = r"run: A=1 python -m app --config-name c db@x={{db@x}} +k={{k}} ++l={{l}} 's='\''a,b'\''' '~old' 'e=a\,b' hydra.run.dir={{out}}";
    let quoted = format!("run: \"{}\"", run[5..].replace('\\', "\\\\"));
    says(
        hydra(command, None),
        &["\"db@x\": [a, b]", "k: range(0, 3)", r#"l: ["[1,2]", "[3]"]"#, &quoted],
        &["`hydra/launcher`"],
    );
}

#[test]
fn hydra_functions_are_worked_out() {
    let command =
        "python t.py a=range(0.1,0.4,0.1) b=sort(3,10,1,reverse=true) c=shuffle(choice(x,y)) d=float(range(stop=2))";
    says(
        hydra(command, None),
        &["a: [0.1, 0.2, 0.3]", "b: [10, 3, 1]", "c: [x, y]", "d: [0.0, 1.0]"],
        &["binary floats", "`shuffle`"],
    );
    let search = "python t.py a=tag(log,interval(1e-4,1)) b=int(interval(1,9)) c=x,y";
    says(hydra(search, Some(5)), &["a: loguniform(1e-4, 1)", "b: randint(1, 9)", "c: choice(x, y)"], &[]);
    refused(hydra(search, None), "--count");
    refused(hydra("python t.py db=glob(*)", None), "config group");
    refused(hydra(&format!("t a={}1{}", "int(".repeat(999), ")".repeat(999)), None), "nested");
}

#[test]
fn a_hydra_config_sweeps_unless_the_command_line_overrules_it() {
    let config =
        Source::inline("c.yaml", "hydra:\n  mode: MULTIRUN\n  sweeper:\n    params:\n      +a: 1,2\n      b: x,y");
    let imported = from_file(&config, &["app".into(), "b=z".into()], None);
    says(imported, &["a: [1, 2]", "run: app +a={{a}} b=z hydra.mode=RUN hydra.run.dir={{out}}"], &[]);
}
