//! Each mistake is refused before anything runs, at its place and with its remedy.

use sweepstake::spec::Overrides;

use crate::try_load;

const FILES: &[(&str, &str)] = &[
    ("commas.csv", "x;y\n1;a\n0,5;b\n"),
    ("gaps.csv", "x,y\n1,a\n2,b\n3,\n"),
    ("header.csv", "x,y\n"),
    ("bad.tpl", "one\ntwo {{nope}}\n"),
];

/// A spec, and the words that its report holds. `run` is added where the case has none.
fn all_refused(cases: &[(&str, &[&str])]) {
    let mut wrong = Vec::new();
    for (text, words) in cases {
        let text = if text.contains("run:") { text.to_string() } else { format!("{text}\nrun: x") };
        let report =
            try_load(&text, FILES, &Overrides::default()).err().map_or("accepted".into(), |error| error.to_string());
        if !words.iter().all(|word| report.contains(word)) {
            wrong.push(format!("{text}\nshould give {words:?}, but:\n{report}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn commands_that_yaml_would_change() {
    all_refused(&[
        ("run: p \\\n  --n 1", &["s.yaml:1:8", "YAML joins"]),
        ("run: >\n  p a\\ b \\\n  --n 1", &["s.yaml:2:10", "YAML joins"]),
        ("run: >\n  p\n    --n 1", &["s.yaml:3:5", "new command"]),
        ("run: sed 's/ #.*//' f", &["s.yaml:1:10", "comment"]),
        ("parameters: {n: 1}\nderive: {m: '{{n}} * 2'}", &["s.yaml:2", "without `{{ }}`"]),
    ]);
    for text in ["run: p a\\ b \"it's\" # c", "run: |\n  p \\\n    --n 1 # it's", "run: >\n  p\n  --n 1"] {
        crate::load(text);
    }
}

#[test]
fn keys() {
    all_refused(&[
        ("paramters: {a: 1}", &["s.yaml:1:1", "did you mean `parameters`"]),
        ("retries:\u{a0}1\npure: true", &["s.yaml:1:9", "no-break space"]),
        ("command: x", &["did you mean `run`"]),
        ("replicas: 1", &["belongs under `policy`"]),
        ("steps: {a: {where: x}}", &["s.yaml:1:13", "belongs at the top level"]),
        ("steps: {a: {run: x}, b: {pure: true}}", &["s.yaml:1:22", "nothing to run"]),
        ("run:", &["s.yaml:1:1", "empty"]),
        ("pure: yes", &["s.yaml:1:7", "`true` or `false`"]),
        ("policy: {order: fast}", &["`learned`, `listed`"]),
        ("metrics: {loss: '(a'}", &["s.yaml:1:17", "unclosed group"]),
        ("progress: epoch", &["captures nothing"]),
        ("resources: {cores: 4}", &["name of a resource"]),
        ("resources: {a: {cores: 0}}", &["1 or more"]),
        ("resources: {a: {slurm: b}}", &["s.yaml:1:24", "slurm: {partition: short}"]),
        ("policy: {deadline: soon}", &["a duration (6h), a time of day (18:00)"]),
    ]);
}

#[test]
fn checkpoints_and_lists_of_cores() {
    all_refused(&[
        ("checkpoint: {signal: KILL}", &["s.yaml:1:22", "one of `USR1`"]),
        ("checkpoint: {grase: 5s}", &["did you mean `grace`"]),
        ("checkpoint: {every: often}", &["or `never`"]),
        ("checkpoint: USR1", &["{signal: USR1"]),
        ("run: x {{checkpoint}}", &["s.yaml:1:10", "add `checkpoint:"]),
        ("parameters: {checkpoint: [a]}\ncheckpoint: true", &["`checkpoint` is taken"]),
        ("cores: []", &["empty"]),
        ("cores: [1, 0]", &["s.yaml:1:12", "1 or more"]),
        ("cores: [1, 2]\nrun: x {{ 1 / (cores - 2) }}", &["division by zero"]),
    ]);
}

#[test]
fn parameters() {
    all_refused(&[
        ("parameters: {a: []}", &["s.yaml:1:17", "empty"]),
        ("parameters:\n  a:\n", &["s.yaml:2:3", "no values"]),
        ("parameters:\n  a:[1, 2]", &["colon and a space"]),
        ("parameters: {a: linspace(0, 1, 5)}", &["a comma ends the value"]),
        ("parameters: {a: [[1, 2]]}", &["s.yaml:1:18", "quote it"]),
        ("parameters: {model: {lr: [1]}}", &["`model.lr`"]),
        ("parameters: {a: {value: 1}}", &["did you mean `values`"]),
        ("parameters: {a: 'linspce(0, 1, 3)'}", &["s.yaml:1:18", "`linspace`"]),
        ("parameters: {a: files(*.none)}", &["no file matches `*.none`"]),
        ("parameters: {a: lines(gone)}", &["cannot read gone"]),
        ("parameters: {a: output(exit 3)}", &["exit status: 3"]),
        ("parameters: {a: 'uniform(0, 1)'}", &["sample: {count"]),
        ("parameters: {a: [1]}\nsample: {count: 2}", &["s.yaml:2", "nothing to draw"]),
        ("parameters: {a: [1, 2], b: [1]}\nzip: [[a, b]]", &["s.yaml:2:7", "`a` has 2 and `b` has 1"]),
        ("parameters: {aa: 1, bb: 1}\nzip: [[aa, bc]]", &["s.yaml:2:12", "did you mean `bb`"]),
        ("table: header.csv", &["header.csv:1", "no rows"]),
    ]);
}

#[test]
fn clashing_names() {
    all_refused(&[
        ("parameters: {out: 1}", &["s.yaml:1:14", "taken"]),
        ("parameters: {cores: 1}", &["cores: threads"]),
        ("derive: {task_id: 1}", &["`export`"]),
        ("parameters: {m.out: 1}\nsteps: {m: }", &["`m.out` is taken"]),
        ("parameters: {a: 1}\nderive: {a: 2}", &["s.yaml:2:10", "given here"]),
        ("table: gaps.csv\nparameters: {x: 1}", &["column of the table"]),
        ("steps: {previous: }", &["`chain`"]),
        ("steps: {../a: }", &["cannot be the name of a step"]),
        ("parameters: {host: 1}\nrequires: host == 1", &["`resource.host`"]),
    ]);
}

#[test]
fn what_fails_only_at_some_point() {
    all_refused(&[
        ("parameters: {a: 1..3}\nwhere: a > 3", &["s.yaml:2:8", "no point"]),
        ("parameters: {a: 1..3}\nwhere: '{{a}} > 1'", &["without `{{ }}`"]),
        ("parameters: {a: 1..3}\nderive: {q: 1 + 1 / (a - 2)}", &["s.yaml:2:17", "division by zero", "a=2"]),
        ("parameters: {a: 1..3}\nderive: {q: 1 / (a - 2)}\nwhere: q > 0", &["s.yaml:2:13", "division by zero"]),
        ("parameters: {a: 1..99, b: 1..100000, c: 1..99}\nrun: x {{b}} {{1 / (a * c - 6887)}}", &["division by zero"]),
        ("derive: {a: b, b: c + 1, c: b}", &["cycle: b -> c -> b"]),
        ("parameters: {s: [a, b], r: {values: 1, when: s == 'b'}}\nrun: x {{r}}", &["s.yaml:2:10", "absent", "s=a"]),
        ("parameters: {s: [1, x], r: {values: 1, when: s > 1}}", &["s.yaml:1:46", "s=x"]),
        ("parameters: {v: [1, 2, x]}\nrun: echo $(( {{v}} ))", &["s.yaml:2:15", "v=x"]),
        ("table: commas.csv\nwhere: x > 0", &["`0,5`", "decimal comma", "commas.csv:3"]),
        ("table: gaps.csv\nrun: x {{y}}", &["absent", "gaps.csv:4"]),
        ("parameters: {n: [2, 3]}\ncores: n / 2", &["s.yaml:2:8", "`1.5`", "n=3"]),
        ("parameters: {n: [2, 0]}\ncores: '{{n}}'", &["1 or more"]),
        ("memory: 4000", &["s.yaml:1:9", "with its unit"]),
        ("timeout: 1:30", &["1:30:00"]),
        ("parameters: {v: [a/b.c, a/../b]}\noutputs: '{{v}}'", &["`a/../b`", "within"]),
        ("templates: {/etc/x: gaps.csv}", &["`/etc/x`", "within"]),
        ("templates: {a: bad.tpl}", &["bad.tpl:2:7", "`nope`"]),
        ("inputs: '{{out}}/a'", &["not yet known"]),
        ("resources: {a: {attributes: {disk: ssd}}}\nrequires: disc == 1", &["did you mean `disk`"]),
    ]);
}

#[test]
fn pipelines() {
    all_refused(&[
        ("steps:\n  x: {needs: y}\n  y: {needs: x}", &["s.yaml:2:14", "cycle: x -> y -> x"]),
        ("steps: {mesh: , b: {needs: mesj}}", &["did you mean `mesh`"]),
        ("steps: {a: {run: x}, b: {run: 'x {{a.out}}'}}", &["s.yaml:1:36", "add `a` to its `needs`"]),
        ("run: x {{previous.out}}", &["no `chain`"]),
        (
            "parameters: {i: 1..3}\nsteps: {a: {run: x}, b: {per: [], needs: a, run: 'x {{a.out}}'}}",
            &["3 tasks", "{{a.table}}"],
        ),
        (
            "parameters: {n: 1..2, seed: 1..2}\nper: n\nrun: seed {{seed}}",
            &["s.yaml:3:13", "add `seed` to the step's `per`"],
        ),
        ("parameters: {n: 1..2}\nper: []\ncores: n", &["s.yaml:3:8", "several values"]),
        ("parameters: {n: 1..2}\nper: []\nchain: n", &["s.yaml:3:8", "`per`"]),
        ("table: gaps.csv\nchain: x", &["none follows another"]),
    ]);
}

#[test]
fn sizes_past_the_limits() {
    all_refused(&[
        ("parameters: {a: 1..1000000, b: 1..1000000}", &["1000000000000 points", "limit"]),
        ("parameters: {a: 1..99999999999999}", &["limit"]),
        ("parameters: {a: 1..100000, b: 1..100000}\nwhere: a == b", &["s.yaml:2", "limit"]),
        ("parameters: [{a: 1..1000000000}, {a: 1..2}]", &["duplicates", "limit"]),
        ("parameters: {a: 'uniform(0, 1)'}\nsample: 1000000000", &["limit"]),
        ("parameters: {a: 1..1000, b: 1..1000000}\nper: a", &["`per`", "limit"]),
    ]);
}

#[test]
fn a_mistake_on_the_command_line_is_shown_there() {
    let report = |text: &str| {
        let overrides = Overrides { parameters: vec![text.into()], policy: vec![] };
        try_load("run: x", &[], &overrides).err().unwrap().to_string()
    };
    assert!(report("a=linspce(0,1,3)").contains("-p:1:3"));
    assert!(report("a").contains("-p seed=1..5"));
}
