//! What is expected of any command: completions, a manual page, closed pipes, tracing, and no stray escapes.

use std::process::{Command, Stdio};

use crate::project::*;

#[test]
fn bash_completes_commands_and_options_but_no_hidden_ones() {
    let project = Project::new("");
    project.write("script", &project.call(&["completions", "bash"]));
    let offered = |words: &str| {
        let ask = "COMP_CWORD=$#; COMP_WORDS=(sweepstake \"$@\"); . ./script; \
                   _sweepstake sweepstake \"${COMP_WORDS[-1]}\" \"${COMP_WORDS[-2]}\"; echo \"${COMPREPLY[@]}\"";
        let mut bash = Command::new("bash");
        let output = bash.args(["-c", ask, "bash"]).args(words.split(' ')).current_dir(&project.folder).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert_eq!(
        ["exp", "ag", "run --deta", "run --stale k"].map(offered),
        ["export explain\n", "\n", "--detach\n", "keep\n"]
    );
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        assert_mentions(&project.call(&["completions", shell]), &["keep-going"]);
    }
}

#[test]
fn the_manual_page_has_each_command_with_its_options() {
    let page = Project::new("").call(&["man"]).replace('\\', "");
    assert_mentions(&page, &[".TH sweepstake 1", ".SS run", "--keep-going", "--older-than", "EXIT STATUS"]);
    assert!(!page.contains("--detached") && !page.contains(".SS agent"));
}

#[test]
fn every_command_is_quiet_when_its_reader_has_gone() {
    let project = Project::new("parameters: {i: 1..300}\nestimate: 1s\nrun: seq 50");
    project.write("t.csv", "a,t\n1,2\n2,4\n");
    project.write("w.yaml", "program: a.py\nmethod: grid\nparameters: {a: {values: [1]}}");
    project.run(0, &[]);
    let calls = "--help;plan s.yaml;plan s.yaml --list;status;logs;export;export --format jsonl;export --attempts;stats;\
                 stats --json;explain --only true;describe;describe --json;set;resources;import w.yaml;knowledge;\
                 knowledge export;knowledge sql values(1);predict t.csv --target t;simulate s.yaml --alone --runs 1;\
                 completions zsh;man";
    for call in calls.split(';') {
        let (_, closed) = std::io::pipe().unwrap();
        let output = project.command(&call.split(' ').collect::<Vec<_>>()).stdout(closed).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !stderr.contains("pipe"), "{call}: {stderr}");
    }
}

#[test]
fn a_traced_run_outlives_its_stderr() {
    let project = Project::new("parameters: {i: 1..5}\nrun: 'true'");
    let (_, closed) = std::io::pipe().unwrap();
    assert!(project.command(&["run", "s.yaml", "-v"]).stdout(Stdio::null()).stderr(closed).status().unwrap().success());
    assert_eq!(project.column("task_status"), ["done"; 5]);
}

#[test]
fn attempts_are_traced_only_when_asked() {
    let project = Project::new("parameters: {i: [1]}\nrun: sleep 0.2");
    assert!(!project.run(0, &[]).contains("DEBUG"));
    project.edit("[1]", "[1, 2]");
    project.call(&["-v", "run", "s.yaml", "--detach"]);
    let log = || read(project.folder.join("s.sweep/run.log"));
    until("the run has ended", || log().contains("2 of 2 done after"));
    assert_mentions(&log(), &["ended attempt=2", "i=2"]);
}

#[test]
fn no_color_is_heeded() {
    let project = Project::new("");
    let is_coloured = |no_color| {
        let mut help = project.command(&["run", "--help"]);
        help.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color).output().unwrap().stdout.contains(&0x1b)
    };
    assert!(is_coloured("") && !is_coloured("1"));
}

#[test]
fn terminal_escapes_in_values_and_output_are_shown_as_text() {
    let project = Project::new(
        "parameters: {v: [\"\\e[2J\\x9b\\a\"], i: [1, 2]}\n\
         run: printf '\\033]0;%s\\n' {{v}} >&2; test {{i}} = 2; until test -e go; do sleep 0.02; done",
    );
    let run = project.start(&["-j", "2", "-vv"]);
    let mut status = String::new();
    until("one has failed", || {
        status = String::from_utf8(project.command(&["status", "s.yaml"]).output().unwrap().stdout).unwrap();
        status.contains("1 failed, 1 running") && status.contains("i=2")
    });
    project.write("go", "");
    assert_eq!(run.status(), Some(1));
    let refusal = project.exits(2, &["run", "s.yaml", "--on", "\x1b[2J"]).stderr;
    for text in [read(project.outside("stderr")), status, project.call(&["explain", "s.yaml"]), refusal] {
        assert!(text.contains("[2J") && !text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
    }
}
