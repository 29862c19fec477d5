//! What a task is given to run, and what it asks for.

use sweepstake::facts::Demand;
use sweepstake::space::{Invocation, Places, Space};
use sweepstake::spec::{Outside, Overrides, Source, Spec};

use crate::{load, load_with, task};

fn launched(space: &Space) -> Invocation {
    space.bind(task(0, 0)).invocation(&Places { out: "/o", checkpoint: "/c", cores: 4, upstream: &[] }).unwrap()
}

#[test]
fn only_a_simple_command_under_the_default_shell_may_skip_it() {
    let ways = |keys: &str| {
        let invocation = launched(&load(&format!("parameters: {{v: a b}}\n{keys}")));
        (invocation.script, invocation.argv.map(|argv| argv.join("|")))
    };
    assert_eq!(ways("run: p {{v}} {{cores}}"), (Some("p 'a b' 4".into()), Some("p|a b|4".into())));
    assert_eq!(ways("run: [p, '{{v}}', '>']"), (None, Some("p|a b|>".into())));
    assert_eq!(ways("run: p\nshell: bash -l"), (Some("p".into()), None));
    assert_eq!(ways("run: [p, '{{v}}']\nsetup: [one, two]"), (Some("one\ntwo\np 'a b'".into()), None));
}

#[test]
fn a_shell_gets_the_option_that_introduces_a_script() {
    for (shell, wanted) in
        [("zsh", "zsh -c"), ("bash -e", "bash -e -c"), ("[sh, -ec]", "sh -ec"), ("perl -e", "perl -e")]
    {
        assert_eq!(load(&format!("run: x\nshell: {shell}")).steps()[0].shell.join(" "), wanted);
    }
}

#[test]
fn words_from_the_command_line_arrive_unchanged() {
    let words = ["p", "a: b", "\"\\", "tab\t\n\u{85}\u{2028}é", "", "010"].map(String::from);
    let spec = Spec::load(&Source::for_command(&words, "/"), &Overrides::default(), &mut Outside::live()).unwrap();
    assert_eq!(launched(&Space::new(spec).unwrap()).argv.unwrap(), words);
}

#[test]
fn a_value_stays_data_in_a_template_that_is_a_shell_script() {
    let rendered = |name: &str, template: &str| {
        let text = format!("parameters: {{v: a;b}}\nrun: x\ntemplates: {{{name}: t}}");
        launched(&load_with(&text, &[("t", template)])).templates.remove(0).1
    };
    assert_eq!(rendered("job.sh", "p {{v}} {{raw(v)}}"), "p 'a;b' a;b");
    assert_eq!(rendered("job", "#!/bin/bash\n#SBATCH -J {{v}}\np {{v}}"), "#!/bin/bash\n#SBATCH -J a;b\np 'a;b'");
    assert!(rendered("job", "#!/bin/sh\np ${A:-{{v}}}").starts_with("#!/bin/sh\nexport "));
    assert_eq!(rendered("job", "#!/usr/bin/env python3\np {{v}}"), "#!/usr/bin/env python3\np a;b");
    assert_eq!(rendered("in.cfg", "p {{v}}"), "p a;b");
}

#[test]
fn files_are_named_and_rendered() {
    let text =
        "parameters: {v: 'a[1]'}\nrun: x\ntemplates: {'{{v}}.cfg': t}\ninputs: 'd/{{v}}/*'\noutputs: ['{{out}}/m', n]";
    let space = load_with(text, &[("t", "{{v}} in {{out}}")]);
    assert_eq!(launched(&space).templates, [("a[1].cfg".into(), "a[1] in /o".into())]);
    assert_eq!(launched(&space).outputs, ["m", "n"]);
    assert_eq!(space.bind(task(0, 0)).inputs().unwrap(), ["d/a[[]1[]]/*"]);
}

#[test]
fn amounts_are_values_expressions_or_texts() {
    let space = load(
        "parameters: {n: 4}\nrun: x\ncores: n / 2\ngpus: 1\nmemory: '{{cores}}GiB'\ntimeout: 1h\nestimate: n * 10",
    );
    let wanted = Demand { cores: 2, gpus: 1, memory: Some(2 << 30), timeout: Some(3600.0), estimate: Some(40.0) };
    assert_eq!(space.bind(task(0, 0)).demand().unwrap(), wanted);
}

#[test]
fn a_resource_without_an_attribute_does_not_fit() {
    let space = load("parameters: {n: 4}\nrun: x\nrequires: cores >= n and disk == 'ssd'");
    let fits = |pairs: &[(&str, &str)]| {
        let attributes: Vec<_> = pairs.iter().map(|&(name, text)| (name.into(), text.into())).collect();
        space.bind(task(0, 0)).fits(&attributes).unwrap()
    };
    assert!(fits(&[("cores", "16"), ("disk", "ssd")]));
    assert!(!fits(&[("cores", "2"), ("disk", "ssd")]) && !fits(&[("cores", "16")]));
}

#[test]
fn each_hash_follows_only_its_own_text() {
    let texts = |text: &str, template| load_with(text, &[("t", template)]).bind(task(0, 0)).texts().unwrap();
    let text = "run: p {{cores}} {{out}}\ncores: 2\nsetup: s\nenv: {A: 1, B: 2}\ntemplates: {f: t}";
    let changes = |from, to, template| {
        let (old, new) = (texts(text, "x"), texts(&text.replace(from, to), template));
        [old.command != new.command, old.setup != new.setup, old.env != new.env, old.templates != new.templates]
    };
    assert_eq!(changes("run: p", "run: q", "x"), [true, false, false, false]);
    assert_eq!(changes("setup: s", "setup: s\nshell: sh", "x"), [false, true, false, false]);
    assert_eq!(changes("B: 2", "B: 3", "x"), [false, false, true, false]);
    assert_eq!(changes("cores: 2", "cores: 8", "y"), [false, false, false, true]);
    assert_eq!(changes("A: 1, B: 2", "B: 2, A: 1", "x"), [false; 4]);
}

#[test]
fn a_fault_too_rare_to_find_at_the_start_fails_its_task() {
    let space = load("parameters: {i: 0..9999999}\nderive: {q: 1 / (i - 1234567)}\nrun: x");
    assert!(space.bind(task(0, 1234567)).demand().unwrap_err().message().contains("division by zero"));
    assert!(space.bind(task(0, 1234568)).demand().is_ok());
}
