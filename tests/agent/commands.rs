//! What an attempt sees, and what becomes of its output.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use sweepstake::facts::{Exit, Share};
use sweepstake::host::process::peak_resident;
use sweepstake::protocol::pack::Stream;
use sweepstake::protocol::{Launch, Report};

use crate::rig::{Rig, argv, pairs, script, words};

fn install(rig: &Rig, name: &str, content: &str, mode: u32) {
    let path = rig.path(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

#[tokio::test]
async fn the_shell_is_found_whatever_path_the_spec_sets() {
    let launch = Launch { env: pairs(&[("PATH", "/nowhere")]), ..script("echo $PATH") };
    assert_eq!(Rig::new().output(launch).await, "/nowhere\n");
}

#[tokio::test]
async fn a_command_that_skips_the_shell_behaves_as_under_it() {
    let mut rig = Rig::new();
    install(&rig, "plain", "echo no", 0o644);
    install(&rig, "bare", "[[ $1 ]] && exit $1", 0o755);
    for (command, code, message) in [
        (["no-such-program", "1"], 127, "not found"),
        (["./absent", "1"], 127, "./absent"),
        (["./plain", "1"], 126, "./plain"),
        (["./s.sweep", "1"], 126, "./s.sweep"),
        (["./bare", "5"], 5, ""),
    ] {
        let shell = script(&command.join(" "));
        for launch in [argv(&command), Launch { argv: Some(words(&command)), ..shell.clone() }, shell] {
            let end = rig.run(launch).await;
            assert_eq!(end.exit, Exit::Code(code), "{command:?}");
            assert!(end.stderr_tail.contains(message), "{}", end.stderr_tail);
        }
    }
}

#[tokio::test]
async fn programs_are_found_by_the_tasks_own_path_and_functions() {
    let mut rig = Rig::new();
    for name in ["a", "b"] {
        install(&rig, &format!("{name}/tool"), &format!("#!/bin/sh\necho {name}"), 0o755);
        let launch = Launch { env: pairs(&[("PATH", &format!("nowhere:{name}"))]), ..argv(&["tool"]) };
        assert_eq!(rig.output(launch).await.trim(), name);
    }
    let env = pairs(&[("BASH_FUNC_uname%%", "() { echo function; }")]);
    assert_eq!(rig.output(Launch { env, argv: Some(words(&["uname"])), ..script("uname") }).await, "function\n");
}

#[tokio::test]
async fn the_environment_is_as_documented() {
    let mut rig = Rig::with(|settings| settings.env = pairs(&[("MKL_NUM_THREADS", "9"), ("A", "pool"), ("B", "pool")]));
    let env = pairs(&[("B", "task"), ("OMP_NUM_THREADS", "7")]);
    let share = Share { cores: 3, ..Share::default() };
    let output = rig.output(Launch { env, share, ordinal: 2, ..argv(&["env"]) }).await;
    let values = |name: &str| -> Vec<&str> {
        output.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix('=')).collect()
    };
    let or_inherited = |name, default: &str| std::env::var(name).unwrap_or(default.into());
    for (name, value) in [
        ("A", "pool"),
        ("B", "task"),
        ("OMP_NUM_THREADS", "7"),
        ("MKL_NUM_THREADS", "9"),
        ("OPENBLAS_NUM_THREADS", &or_inherited("OPENBLAS_NUM_THREADS", "3")),
        ("PYTHONUNBUFFERED", &or_inherited("PYTHONUNBUFFERED", "1")),
        ("SWEEPSTAKE_TASK", &"ab".repeat(16)),
        ("SWEEPSTAKE_ATTEMPT", "2"),
        ("SWEEPSTAKE_RESOURCE", "here"),
        ("SWEEPSTAKE_CORES", "3"),
        ("PWD", rig.settings.folder.to_str().unwrap()),
    ] {
        assert_eq!(values(name), [value], "{name}");
    }
}

#[tokio::test]
async fn an_attempt_inherits_no_input_signals_descriptors_or_limits() {
    let leaked = rustix::fs::open("/dev/zero", rustix::fs::OFlags::RDONLY, rustix::fs::Mode::empty()).unwrap();
    let mut rig = Rig::new();
    drop(leaked);
    assert_eq!(rig.output(argv(&["cat"])).await, "");
    let signals = rig.output(argv(&["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"])).await;
    assert_eq!(signals.matches("0000000000000000").count(), 2, "{signals}");
    assert_eq!(rig.output(argv(&["ls", "/proc/self/fd"])).await, "0\n1\n2\n3\n");
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap();
    assert_eq!(rig.output(script("ulimit -Sn")).await.trim(), limit.to_string());
}

#[tokio::test]
async fn reopening_the_standard_streams_loses_nothing() {
    let mut rig = Rig::new();
    let id = rig.launch(script("echo a; echo b > /dev/stdout; echo c >&2; echo d > /dev/stderr; echo e; exit 3"));
    let end = rig.end(id).await;
    assert_eq!(rig.log(id, Stream::Stdout, end.log.clone()), "a\nb\ne\n");
    assert_eq!(rig.log(id, Stream::Stderr, end.log), "c\nd\n");
    assert_eq!((end.exit, end.stderr_tail.as_str(), end.usage.output), (Exit::Code(3), "c\nd\n", 10));
}

#[tokio::test]
async fn a_script_may_be_longer_than_an_argument() {
    let mut rig = Rig::new();
    let long = "x".repeat(300_000);
    assert_eq!(rig.run(script(&format!("v={long}; test ${{#v}} = 300000; (exit 4); true"))).await.exit, Exit::Code(4));
    assert_eq!(fs::read_dir(&rig.settings.sweep_folder).unwrap().count(), 0);
    for (launch, cause) in
        [(argv(&["true", &long]), "too long"), (argv(&["true", "a\0b"]), "NUL"), (argv(&[]), "empty")]
    {
        assert!(matches!(rig.run(launch).await.exit, Exit::NotStarted(why) if why.contains(cause)), "{cause}");
    }
}

#[tokio::test]
async fn logs_can_be_read_while_the_attempt_runs() {
    let mut rig = Rig::new();
    let id = rig.launch(script("printf early; sleep 100"));
    rig.until(|rig| (rig.log(id, Stream::Stdout, 0..u64::MAX) == "early").then_some(())).await;
    assert!(rig.ended(id).is_none());
}

#[tokio::test]
async fn a_flood_of_output_costs_little_memory() {
    let mut rig = Rig::new();
    rig.run(argv(&["true"])).await;
    let before = peak_resident(rig.agent()).unwrap();
    let end = rig.run(argv(&["head", "-c", "40000000", "/dev/zero"])).await;
    assert_eq!((end.exit, end.usage.output), (Exit::Code(0), 40_000_000));
    assert!(peak_resident(rig.agent()).unwrap() - before < 10 << 20);
}

#[tokio::test]
async fn logs_that_cannot_be_written_are_reported_once_and_fail_nothing() {
    let mut rig = Rig::with(|settings| settings.pack = "/dev/full".into());
    for _ in 0..2 {
        assert_eq!(rig.run(script(r#"echo '{"a": 1}'"#)).await.metrics, pairs(&[("a", "1")]));
    }
    assert_eq!(rig.reports.iter().filter(|report| matches!(report, Report::Trouble(_))).count(), 1);
}

#[tokio::test]
async fn templates_go_in_and_outputs_and_metrics_come_out() {
    let mut rig = Rig::with(|settings| settings.steps[0].metrics = pairs(&[("loss", r"loss=(\S+)")]));
    let launch = |rig: &Rig, name: &str, template: &str, output: &str| Launch {
        out: Some(rig.settings.sweep_folder.join(name)),
        templates: pairs(&[(template, r#"{"filed": {"x": 1.10}, "both": 1}"#)]),
        outputs: words(&[output]),
        ..script(&format!(
            r#"cd s.sweep/{name}; cp in/cfg metrics.json; echo loss=9 loss=0.50; echo '{{"both": NaN}}'"#
        ))
    };
    let end = rig.run(launch(&rig, "1", "in/cfg", "metrics.json")).await;
    assert_eq!(
        (end.exit, end.metrics),
        (Exit::Code(0), pairs(&[("filed.x", "1.10"), ("both", "NaN"), ("loss", "0.50")]))
    );
    assert_eq!(rig.run(launch(&rig, "2", "in/cfg", "model.bin")).await.exit, Exit::MissingOutput("model.bin".into()));
    assert!(matches!(rig.run(launch(&rig, "3", "../escape", "x")).await.exit, Exit::NotStarted(_)));
    assert!(!rig.path("s.sweep/escape").exists());
}
