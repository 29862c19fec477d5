//! The tracker on real folders.

use std::fs;

use tempfile::TempDir;

use super::*;

fn project(files: &[(&str, &str)]) -> (TempDir, Tracker) {
    // What lies in a hidden folder is taken for installed.
    let root = TempDir::with_prefix("project").unwrap();
    for (path, content) in files {
        fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
        fs::write(root.path().join(path), content).unwrap();
    }
    let tracker = Tracker::new(root.path(), &root.path().join("state"), Stamps::default());
    (root, tracker)
}

fn paths(set: &FileSet) -> Vec<&str> {
    set.files.iter().map(|(path, _)| path.as_str()).collect()
}

/// The command's sources must be exactly `sources`, with `others` lying beside them.
#[track_caller]
fn finds(command: &str, sources: &[(&str, &str)], others: &[&str]) {
    let files: Vec<_> = sources.iter().copied().chain(others.iter().map(|path| (*path, "1,2\n"))).collect();
    let (root, mut tracker) = project(&files);
    let mut wanted: Vec<_> = sources.iter().map(|(path, _)| *path).collect();
    wanted.sort_unstable();
    let found = tracker.sources(&command.replace("ROOT", root.path().to_str().unwrap())).unwrap();
    assert_eq!(paths(&found), wanted, "{command}");
}

#[test]
fn a_command_names_scripts_in_many_ways() {
    for command in [
        "python sub/x.py --n 1",
        "cd sub && python x.py",
        "(cd ./sub; python3 -u x.py)",
        "python ROOT/sub/x.py",
        "python \"$PWD/sub/x.py\"",
        "python \"$PWD\"/sub/x.py",
        "python -m sub.x",
        "python -msub.x",
        "python other/../sub/x.py > log.txt 2>&1",
        "runner --script=sub/x.py # not plot.py",
        "PYTHONPATH=a:sub python -c 'import x; x.go()'",
        "python - <<EOF\nfrom sub import x\nEOF",
        "for f in sub/*.py; do python $f; done",
    ] {
        finds(command, &[("sub/x.py", "")], &["plot.py", "log.txt", "other/x.py"]);
    }
    finds("python 'my code/a b.py'", &[("my code/a b.py", "")], &[]);
    finds("bash job; . ./settings", &[("job", "echo"), ("settings", "a=1")], &[]);
    finds("python3 -u a in; awk -f b in", &[("a", "import m"), ("m.py", ""), ("b", "")], &["in"]);
    finds("./prog data", &[("prog", "\x7fELF plot.py")], &["data", "plot.py"]);
    finds("./tool", &[("tool", "#!/usr/bin/env python3\nimport a"), ("a.py", "")], &[]);
}

#[test]
fn data_outputs_sweeps_and_installed_packages_are_not_sources() {
    let others =
        ["in.csv", "c.yaml", "gen.py", "state/a.py", "old.sweep/a.py", "v/pyvenv.cfg", "v/bin/activate", "v/x.py"];
    finds(
        "source v/bin/activate; prog in.csv --save c.yaml state/a.py old.sweep/a.py v/x.py /bin/sh > gen.py",
        &[],
        &others,
    );
    let (_root, mut tracker) = project(&[("a.c", "#include \"a.h\""), ("a.h", ""), ("a", "\x7fELF")]);
    assert_eq!(paths(&tracker.sources("cc a.c -o a && ./a").unwrap()), ["a.c", "a.h"]);
}

#[test]
fn python_imports_are_followed_through_packages() {
    let main = "\"\"\"See plot.py.\nimport plot\n\"\"\"\nimport os, a as plot\nfrom pkg.deep import (\n  b,  # plot\n  thing,\n)\n\
        def f():\n    if True: import late  # import plot\n    subprocess.run(['bash', 'post.sh'])\n";
    let sources = [
        ("main.py", main),
        ("a.py", "import main"),
        ("late.py", ""),
        ("post.sh", ""),
        ("pkg/__init__.py", ""),
        ("pkg/deep/__init__.py", "from . import c"),
        ("pkg/deep/b.py", "from ..d import x\nimport json"),
        ("pkg/deep/c.py", ""),
        ("pkg/d.py", ""),
    ];
    finds("python main.py", &sources, &["plot.py", "pkg/unused.py", "pkg/deep/json.py", "thing.py"]);
    finds("python -c 'from p import *'", &[("p/__init__.py", "__all__ = ['m']"), ("p/m.py", "")], &["p/n.py"]);
    finds("python -m pkg", &[("pkg/__init__.py", ""), ("pkg/__main__.py", "")], &["pkg/other.py"]);
    finds("python sub/x.py", &[("sub/x.py", "import util"), ("sub/util.py", "")], &["util.py"]);
    finds(
        "python -m sub.x",
        &[("sub/x.py", "import util"), ("util.py", ""), ("sub/__init__.py", "")],
        &["sub/util.py"],
    );
    finds("python x.py", &[("x.py", "import mine"), ("src/mine/__init__.py", "")], &[]);
}

#[test]
fn python_search_paths_and_computed_imports_are_followed() {
    let main = "import sys\nsys.path.insert(0, os.path.join(os.path.dirname(__file__), '..', 'common'))\nimport a";
    finds("python run/x.py", &[("run/x.py", main), ("common/a.py", "import b"), ("common/b.py", "")], &[]);
    finds("python x.py", &[("x.py", "import_module(f'nets.{n}')"), ("nets/a.py", ""), ("nets/b.py", "")], &["plot.py"]);
    finds("python x.py --net=big", &[("x.py", "import_module(args.net)"), ("big.py", "")], &["small.py"]);
}

#[test]
fn modules_that_configuration_names_are_followed() {
    let found = |command: &str, main: &str| {
        let (_root, mut tracker) = project(&[
            ("app/x.py", main),
            ("conf/model/big.yaml", "net:\n  _target_: nets.big.Net\n# _target_: nets.old.Net\nname: plot.py"),
            ("c.json", r#"{"class_path": "nets.small.Net", "target": "plot.csv"}"#),
            ("nets/big.py", ""),
            ("nets/small.py", ""),
            ("nets/old.py", ""),
            ("plot.py", ""),
        ]);
        paths(&tracker.sources(command).unwrap()).join(" ")
    };
    assert_eq!(
        found("python app/x.py", "@hydra.main(config_path='../conf')\ndef f(): 0"),
        "app/x.py conf/model/big.yaml nets/big.py"
    );
    assert_eq!(found("python app/x.py --config-dir=conf", ""), "app/x.py conf/model/big.yaml nets/big.py");
    assert_eq!(found("python app/x.py --config c.json", ""), "app/x.py c.json nets/small.py");
    assert_eq!(found("python app/x.py", "load('c.json')"), "app/x.py nets/small.py");
    assert_eq!(found("python app/x.py +net._target_=nets.old.Net", ""), "app/x.py nets/old.py");
    assert_eq!(found("cat c.json", ""), "");
}

#[test]
fn configuration_that_the_command_reads_is_a_source() {
    let sources = [("conf/a.yaml", ""), ("b.ini", ""), ("c.json", ""), ("params.json", "")];
    let command =
        "prog conf/a.yaml --with=b.ini --config c.json params.json d.json --dump-to e.yaml > f.toml; cat f.toml";
    finds(command, &sources, &["d.json", "e.yaml", "f.toml", "conf/other.yaml"]);
}

#[test]
fn what_a_task_writes_or_only_speaks_of_is_not_its_source() {
    finds("cp t.sh c.sh 2>&1; sed -i s/a/b/ c.sh; sh c.sh", &[("t.sh", "")], &["c.sh"]);
    finds("python x.py", &[("x.py", "print('see plot.py')\nprint(run('./a.sh'))"), ("a.sh", "")], &["plot.py"]);
    let files = [("Makefile", "p: p.o"), ("b.sh", "cc p.c -o p"), ("p.c", ""), ("p", "\x7fELF"), ("a.out", "\x7fELF")];
    assert_eq!(paths(&project(&files).1.sources("make N=1 && ./p").unwrap()), ["Makefile", "p.c"]);
    assert_eq!(paths(&project(&files).1.sources("sh b.sh; ./p").unwrap()), ["b.sh", "p.c"]);
    assert_eq!(paths(&project(&files).1.sources("cc p.c\n./a.out").unwrap()), ["p.c"]);
    finds("python x.py", &[("x.py", "with open('job.sh', 'w') as f: f.write(s)\nrun('sh job.sh')")], &["job.sh"]);
}

#[test]
fn only_a_file_that_was_looked_for_causes_a_new_search() {
    let (root, mut tracker) = project(&[("a.py", "import made.b\nrun('./tool')\nopen('log.txt')")]);
    let before = tracker.sources("python a.py --to out_1").unwrap();
    fs::create_dir(root.path().join("out_1")).unwrap();
    ["a.dat", "log.txt"].iter().for_each(|name| fs::write(root.path().join(name), "").unwrap());
    tracker.refresh();
    assert!(Arc::ptr_eq(&before, &tracker.sources("python a.py --to out_2").unwrap()));
    let mut after_writing = |path: &str| {
        fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
        fs::write(root.path().join(path), "#!/bin/sh").unwrap();
        tracker.refresh();
        paths(&tracker.sources("python a.py").unwrap()).join(" ")
    };
    assert_eq!(after_writing("tool"), "a.py tool");
    assert_eq!(after_writing("made/other"), "a.py tool");
    assert_eq!(after_writing("made/b.py"), "a.py made/b.py tool");
}

#[test]
fn other_languages_are_followed() {
    let job = "source \"$(dirname \"$0\")/lib.sh\"\n# old.sh\nRscript fit.R data.csv";
    let sources =
        [("bin/job.sh", job), ("bin/lib.sh", ""), ("fit.R", "source(file.path('R', 'u.R')) # old.R"), ("R/u.R", "")];
    finds("sh bin/job.sh", &sources, &["old.sh", "old.R", "data.csv"]);
    finds("julia s/a.jl", &[("s/a.jl", "include(\"b.jl\")"), ("s/b.jl", "")], &["s/c.jl"]);
    finds("matlab -batch 'sim(3)'", &[("sim.m", "y = 1-step(x); % draw"), ("step.m", "")], &["draw.m"]);
    finds("perl a.pl", &[("a.pl", "use My::Mod;"), ("lib/My/Mod.pm", "")], &["lib/My/Other.pm"]);
    finds(
        "node a.js",
        &[("a.js", "const b = require('./b')"), ("b/index.js", "import c from '../c.js'"), ("c.js", "")],
        &["d.js"],
    );
    finds("snakemake -c1", &[("Snakefile", "rule a:\n  script: 'a.R'"), ("a.R", "")], &["b.R"]);
    finds("make", &[("Makefile", "p: p.c\n\tcc -Iinc p.c"), ("p.c", "#include <q.h>"), ("inc/q.h", "")], &["r.c"]);
}

#[test]
fn an_edit_is_seen_even_within_one_tick_of_the_clock() {
    let (root, mut tracker) = project(&[("a.py", "import b"), ("b.py", "k = 1"), ("c.py", "")]);
    let before = tracker.sources("python a.py").unwrap();
    assert!(tracker.refresh().is_empty());
    fs::write(root.path().join("b.py"), "k = 2").unwrap();
    assert_eq!(Tracker::new(root.path(), root.path(), tracker.stamps().clone()).changed(&before), ["b.py"]);
    assert_eq!(tracker.refresh(), ["b.py"]);
    assert_ne!(tracker.sources("python a.py").unwrap().digest, before.digest);
    fs::write(root.path().join("b.py"), "import c").unwrap();
    tracker.refresh();
    assert_eq!(paths(&tracker.sources("python a.py").unwrap()), ["a.py", "b.py", "c.py"]);
    fs::write(root.path().join("b.py"), "k = 1").unwrap();
    fs::remove_file(root.path().join("a.py")).unwrap();
    tracker.refresh();
    assert_eq!(tracker.changed(&before), ["a.py"]);
}

#[test]
fn a_program_built_during_the_run_is_found_after_a_refresh() {
    let (root, mut tracker) = project(&[]);
    assert_eq!(tracker.sources("./solver 1").unwrap().digest, 0);
    fs::write(root.path().join("solver"), "\x7fELF").unwrap();
    tracker.refresh();
    assert_eq!(paths(&tracker.sources("./solver 1").unwrap()), ["solver"]);
}

#[test]
fn inputs_are_files_folders_and_globs() {
    let (_root, mut tracker) =
        project(&[("d/a.csv", "12"), ("d/e/b.csv", "345"), ("x[1].txt", ""), ("state/r.csv", "")]);
    let mut inputs = |patterns: &[&str]| tracker.inputs(&patterns.iter().map(|p| p.to_string()).collect::<Vec<_>>());
    assert_eq!(paths(&inputs(&["./d/", "d/a.csv"]).unwrap()), ["d/a.csv", "d/e/b.csv"]);
    assert_eq!(paths(&inputs(&["**/*.csv"]).unwrap()), ["d/a.csv", "d/e/b.csv"]);
    assert_eq!(paths(&inputs(&["d/{a,e/b}.csv"]).unwrap()), ["d/a.csv", "d/e/b.csv"]);
    assert_eq!(paths(&inputs(&["."]).unwrap()), ["d/a.csv", "d/e/b.csv", "x[1].txt"]);
    assert_eq!(paths(&inputs(&["x[[]1[]].txt"]).unwrap()), ["x[1].txt"]);
    assert_eq!(inputs(&["gone.csv"]).unwrap_err().to_string(), "the input `gone.csv` does not exist");
    assert_eq!(inputs(&["*.gone"]).unwrap_err().to_string(), "no file matches the input `*.gone`");
    assert_eq!((tracker.input_bytes(&["d".into()]), tracker.input_bytes(&["gone".into()])), (Some(5), None));
}

#[test]
fn the_hash_of_a_file_is_the_start_of_its_blake3() {
    let (_root, mut tracker) = project(&[("a.sh", "")]);
    assert_eq!(u128::from_be_bytes(tracker.sources("sh a.sh").unwrap().files[0].1), 0xaf1349b9f5f9a1a6a0404dea36dcc949);
}

/// The sources of a command that runs in `p/`, with `ROOT` for the folder above.
fn from_below(command: &str, files: &[(&str, &str)]) -> String {
    let (root, _) = project(&[files, &[("p/s.yaml", "")]].concat());
    let root = root.path().canonicalize().unwrap();
    let mut tracker = Tracker::new(&root.join("p"), &root.join("state"), Stamps::default());
    let root = root.to_str().unwrap();
    paths(&tracker.sources(&command.replace("ROOT", root)).unwrap()).join(" ").replace(root, "ROOT")
}

#[test]
fn scripts_and_configuration_outside_the_folder_are_sources_unless_they_are_installed() {
    let mut files = vec![("src/train.py", "import model, json"), ("solver", "\x7fELF")];
    let others = ["src/model.py", "src/plot.py", "conf/a.yaml", "p/own.py", "up.csv", "state/a.py", ".tools/x.py"];
    files.extend(others.iter().chain(&["v/pyvenv.cfg", "v/bin/x.py"]).map(|path| (*path, "")));
    for (command, sources) in [
        ("python ../src/train.py --config ../conf/a.yaml ../up.csv", "../conf/a.yaml ../src/model.py ../src/train.py"),
        ("cd ../src && python train.py", "../src/model.py ../src/train.py"),
        ("PYTHONPATH=../src python -m model", "../src/model.py"),
        ("python ROOT/src/train.py", "ROOT/src/model.py ROOT/src/train.py"),
        ("cd .. && ./solver p/own.py", "../solver own.py"),
        ("ROOT/solver ROOT/up.csv", "ROOT/solver"),
        ("/usr/bin/env ../v/bin/x.py ../.tools/x.py ROOT/state/a.py", ""),
    ] {
        assert_eq!(from_below(command, &files), sources, "{command}");
    }
}

#[test]
fn a_search_path_that_leaves_the_folder_does_not_climb_on() {
    let main = "sys.path.append('..')\nimport near, far";
    let files = [("p/q/x.py", main), ("p/near.py", ""), ("far.py", ""), ("p/y.py", main)];
    assert_eq!(from_below("python q/x.py", &files), "near.py q/x.py");
    assert_eq!(from_below("python y.py", &files), "../far.py near.py y.py");
}

#[test]
fn configuration_that_a_script_reads_is_a_source() {
    for main in [
        "cfg = yaml.safe_load(open('c.yaml'))\nyaml.dump(cfg, open(out / 'c.yaml', 'w'))",
        "parser.add_argument('--base', default='c.yaml')",
        "PATH = HERE / 'c.yaml'\nwith open(os.path.join(args.to, 'c.yaml'), 'w') as f: f.write(PATH.read_text())",
        "os.system('prog --with c.yaml')",
        "def train(base='c.yaml', dropout=0.1): 0",
        "shutil.copy('c.yaml', there)\nshutil.copy('c.yaml', join(there, 'c.yaml'))",
        "BASE = 'c.yaml'\njson.dump({'base': BASE}, f)",
    ] {
        finds("python x.py", &[("x.py", main), ("c.yaml", "")], &["d.yaml"]);
    }
    finds("python x.py", &[("x.py", "settings = load(HERE / 'c' / 'a.json')"), ("c/a.json", "")], &[]);
    let files = [("src/x.py", "load(ROOT / 'conf' / 'a.yaml')"), ("conf/a.yaml", "")];
    assert_eq!(from_below("python ../src/x.py", &files), "../conf/a.yaml ../src/x.py");
    finds(
        "python x.py",
        &[("x.py", "load('logreg.yaml', 'tokenizer.yaml')"), ("logreg.yaml", ""), ("tokenizer.yaml", "")],
        &[],
    );
    finds("sh a.sh", &[("a.sh", "prog --config c.toml"), ("c.toml", "")], &[]);
    finds("Rscript a.R", &[("a.R", "read_yaml('c.yml')\nwrite_yaml(x, 'd.yml')"), ("c.yml", "")], &["d.yml"]);
}

#[test]
fn configuration_that_a_task_writes_is_no_source() {
    for main in [
        "open('c.yaml', 'w').write(text)\nos.system('prog --config c.yaml')",
        "STATE = 'c.yaml'\nold = load(STATE)\nwith open(STATE, 'w') as out: put(out)",
        "path = Path('c.yaml')\npath.write_text(text)",
        "OmegaConf.save(cfg, 'c.yaml')",
        "STATE: str = 'c.yaml'\nopen(STATE, 'a')",
        "self.state = 'c.yaml'\nopen(self.state, 'a')",
        "parser.add_argument('--best-to', default='c.yaml')\nopen(args.best_to, 'w')",
        "os.replace(draft, 'c.yaml')",
        "USED = 'c.yaml'\nshutil.copy('draft', USED)",
        "parser.add_argument('--output', default='c.yaml')",
        "keep('results.yaml', 'data.json')\nprint('see c.yaml')",
    ] {
        finds("python x.py", &[("x.py", main)], &["c.yaml", "results.yaml", "data.json"]);
    }
    let reader = ("x.py", "load('c.yaml')");
    finds("sed s/a/b/ t > c.yaml; python x.py", &[reader], &["c.yaml"]);
    finds("sh a.sh", &[("a.sh", "sed -i s/a/b/ c.yaml\npython x.py"), reader], &["c.yaml"]);
    finds("sh a.sh", &[("a.sh", "C=\"c.yaml\"\necho $1 > \"${C}\"\npython x.py"), reader], &["c.yaml"]);
    let (root, _) = project(&[("x.py", "load('s.yaml')"), ("s.yaml", "")]);
    let mut tracker = Tracker::new(root.path(), &root.path().join("s.sweep"), Stamps::default());
    assert_eq!(paths(&tracker.sources("python x.py").unwrap()), ["x.py"]);
}

#[test]
fn secrets_that_a_script_names_and_hidden_files_outside_the_folder_are_no_sources() {
    let main = "load('secrets.yaml')\nload('../api_keys.ini')\nload('../.db.yaml')";
    let mut files = vec![("p/x.py", main)];
    files.extend(["p/secrets.yaml", "api_keys.ini", ".db.yaml", ".bashrc"].map(|path| (path, "")));
    assert_eq!(from_below("source ROOT/.bashrc; python x.py", &files), "x.py");
}

#[test]
fn a_new_file_is_news_only_where_it_is_mentioned_by_name() {
    let main = "@hydra.main(config_path='conf')\ndef f():\n    import local\n    import_module(f'nets.{n}')";
    let (root, mut tracker) = project(&[("x.py", main), ("nets/a.py", ""), ("conf/a.yaml", "")]);
    let set = tracker.sources("python x.py").unwrap();
    let origin = tracker.take_origin(set.digest).unwrap();
    let mut after_writing = |paths: &[&str]| {
        paths.iter().for_each(|path| fs::write(root.path().join(path), "").unwrap());
        tracker.refresh();
        tracker.differences(&set, Some(&origin)).join(" ")
    };
    assert_eq!(after_writing(&["nets/b.py", "conf/b.yaml", "plot.py"]), "");
    assert_eq!(after_writing(&["local.py"]), "local.py");
}

#[test]
fn json_of_unknown_use_is_pointed_out_unless_it_is_an_input() {
    let (root, _) = project(&[("c.json", ""), ("sub/a.json", ""), ("made.json", "")]);
    let command = "prog --with=./sub/a.json --config c.json gone.json > made.json; cat made.json";
    assert_eq!(unwatched(root.path(), command, &["*.json".into()]), ["./sub/a.json"]);
    assert!(unwatched(root.path(), command, &["./sub/".into()]).is_empty());
}
