//! The signal to save: whom it reaches, and what counts as a checkpoint.

use std::fs;

use sweepstake::facts::{AttemptId, Exit};
use sweepstake::host::process::{Signal, signal};
use sweepstake::protocol::{Checkpoint, Launch, Report, Request};

use crate::rig::*;

/// On the signal it runs the Perl code that it is given. Perl is on every system that has git or dpkg.
const PROGRAM: &str = r#"
sub save { open my $file, '>', 'new/state'; print $file 'new'; close $file }
$SIG{USR1} = $SIG{TERM} = $SIG{INT} = sub { eval $ARGV[0] };
open my $pids, '>>', 'pids'; print $pids "$$\n"; close $pids;
select undef, undef, undef, 0.01 until -e 'finish';
"#;
const SAVES: &str = "perl prog 'save; exit'";
const AMPLE: f64 = 50.0;

/// Starts from a checkpoint in `old`, and returns once it has written its process id.
async fn start(command: &str, signal: Signal, grace: f64) -> (Rig, AttemptId) {
    let mut rig = Rig::new();
    fs::create_dir(rig.path("old")).unwrap();
    fs::write(rig.path("old/state"), "old").unwrap();
    fs::write(rig.path("prog"), PROGRAM).unwrap();
    let (folder, origin, signal) = (rig.path("new"), Some(rig.path("old")), signal.as_raw());
    let checkpoint =
        Some(Box::new(Checkpoint { folder, kept: rig.path("kept"), origin, is_named: true, signal, grace }));
    let id = rig.launch(Launch { checkpoint, ..script(command) });
    rig.pids(1).await;
    (rig, id)
}

async fn asked(command: &str, signal: Signal, grace: f64) -> (Rig, Exit) {
    let (mut rig, id) = start(command, signal, grace).await;
    rig.send(Request::Save(id));
    let exit = rig.end(id).await.exit;
    assert_eq!(fs::read_to_string(rig.path("old/state")).unwrap(), "old");
    (rig, exit)
}

fn troubles(rig: &Rig) -> String {
    rig.reports
        .iter()
        .filter_map(|report| if let Report::Unsaved(text) = report { Some(&**text) } else { None })
        .collect()
}

#[tokio::test]
async fn the_signal_reaches_the_program_and_spares_its_shells() {
    for signal in [Signal::USR1, Signal::TERM, Signal::INT] {
        for wrapped in [
            "@",
            "@ | cat",
            "@ & wait",
            "trap 'echo tidy' EXIT; @",
            "sh -c \"@; true\"",
            "(@; true) | tee log",
            "timeout --foreground 60 @",
        ] {
            let (rig, exit) = asked(&(wrapped.replace('@', SAVES) + "; touch after"), signal, AMPLE).await;
            assert_eq!(exit, Exit::Saved, "{wrapped}, {signal:?}: {}", troubles(&rig));
            assert!(rig.path("after").exists(), "{wrapped}, {signal:?}");
            assert_eq!(fs::read_to_string(rig.path("kept/state")).unwrap(), "new");
        }
    }
}

#[tokio::test]
async fn a_script_can_be_the_program_or_pass_the_signal_on() {
    let looping = "trap 'echo new > new/state; exit' USR1; echo $$ > pids; while :; do sleep 0.02; done";
    for command in [
        looping.to_owned(),
        format!("trap 'echo tidy' EXIT; {looping}"),
        format!("trap 'kill -USR1 $!' USR1; {SAVES} & wait $!"),
        "perl prog exit; echo new > new/state".to_owned(),
        "perl prog 'save; exit 85'".to_owned(),
    ] {
        let (rig, exit) = asked(&command, Signal::USR1, AMPLE).await;
        assert_eq!(exit, Exit::Saved, "{command}: {}", troubles(&rig));
    }
}

#[tokio::test]
async fn a_failed_save_is_seen_even_where_the_shell_hides_it() {
    for (command, why) in [
        ("perl prog 'save; exit 1' || true", "exit status: 1"),
        ("perl prog 'save; kill KILL => $$' || true", "SIGKILL"),
        ("exec perl prog 'save; $SIG{USR1} = q(DEFAULT); kill USR1 => $$'", "SIGUSR1"),
        ("perl prog exit", "nothing new"),
        ("perl prog 'save; exit'; rm new/state", "nothing new"),
        ("perl prog exit; echo half > new/state; false", "the rest of its command"),
    ] {
        let (rig, exit) = asked(command, Signal::USR1, AMPLE).await;
        assert!(exit == Exit::Stopped && troubles(&rig).contains(why), "{command}: {exit:?}, {}", troubles(&rig));
    }
}

#[tokio::test]
async fn a_program_that_does_not_exit_is_ended_after_its_grace() {
    for (command, why) in [("perl prog save; true", "grace"), ("echo $$ > pids; sleep 600", "handled")] {
        let (mut rig, exit) = asked(command, Signal::USR1, 0.3).await;
        assert!(exit == Exit::Stopped && troubles(&rig).contains(why), "{command}: {exit:?}, {}", troubles(&rig));
        assert!(!alive(rig.pids(1).await[0]));
    }
}

#[tokio::test]
async fn a_save_stands_though_the_next_command_is_cut_off() {
    assert_eq!(asked(&format!("{SAVES}; sleep 600"), Signal::USR1, 3.0).await.1, Exit::Saved);
}

#[tokio::test]
async fn the_signal_waits_for_a_handler_and_an_attempt_that_never_had_it_wins() {
    for (rest, expected) in [(SAVES, Exit::Saved), ("true", Exit::Code(0))] {
        let command = format!("echo $$ > pids; until [ -e go ]; do sleep 0.02; done; {rest}");
        let (mut rig, id) = start(&command, Signal::USR1, AMPLE).await;
        rig.send(Request::Shutdown);
        rig.until(|rig| rig.reports.contains(&Report::Saving(id)).then_some(())).await;
        fs::write(rig.path("go"), "").unwrap();
        assert_eq!(rig.end(id).await.exit, expected);
    }
}

#[tokio::test]
async fn an_agent_that_is_told_to_end_has_its_attempts_save() {
    let (mut rig, id) = start(SAVES, Signal::USR1, AMPLE).await;
    signal(rig.agent(), Signal::TERM);
    assert_eq!(rig.end(id).await.exit, Exit::Saved);
    assert!(rig.reports.contains(&Report::Saved { attempt: id, bytes: 3, progress: None }));
}

#[tokio::test]
async fn only_what_a_program_has_saved_by_itself_and_whole_is_kept() {
    let handler = "trap exit USR1";
    // By the time that the first is kept, the others have long been at rest.
    let cases = [
        (format!("{handler}; sleep 2; echo 5 > new/part; mv new/part new/state"), true),
        ("echo 5 > new/state".into(), true),
        (format!("{handler}; echo line >> new/log; echo 5 > new/state"), false),
        ("exec > new/state; echo half".into(), false),
    ];
    let mut rigs = Vec::new();
    for (command, is_kept) in cases {
        let command = format!("echo $$ > pids; {command}; while :; do sleep 0.1; done");
        rigs.push((start(&command, Signal::USR1, 0.1).await.0, is_kept, command));
    }
    for (mut rig, is_kept, command) in rigs {
        let state = rig.path("kept/state");
        let is_there = || fs::read_to_string(&state).is_ok_and(|state| state == "5\n");
        rig.until(|_| (!is_kept || is_there()).then_some(())).await;
        assert!(is_kept || !rig.path("kept").exists(), "{command}");
    }
}
