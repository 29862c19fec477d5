//! Whatever ends an attempt ends all its processes, and no others.

use std::fs;

use sweepstake::facts::{AttemptId, Exit};
use sweepstake::host::process::{Pid, Signal, signal};
use sweepstake::protocol::{Launch, Request};

use crate::rig::{Rig, alive, script};

/// Leaves a child, one in a new session, and a daemon with no parent, group, environment or pipe that ignores `TERM`.
const FAMILY: &str = r#"
    sleep 100 & echo $! >> pids
    setsid sleep 100 & echo $! >> pids
    (env -i setsid sh -c 'trap "" TERM; echo $$ >> pids; exec sleep 100' >/dev/null 2>&1 &)
"#;

async fn family(rig: &mut Rig, timeout: Option<f64>) -> (AttemptId, Vec<Pid>) {
    let id = rig.launch(Launch { timeout, ..script(&format!("{FAMILY} until test -e go; do sleep 0.01; done")) });
    (id, rig.pids(3).await)
}

fn assert_gone(pids: &[Pid]) {
    assert!(!pids.iter().any(|pid| alive(*pid)), "{pids:?}");
}

#[tokio::test]
async fn an_exit_ends_what_is_left() {
    let mut rig = Rig::new();
    let (id, pids) = family(&mut rig, None).await;
    fs::write(rig.path("go"), "").unwrap();
    assert_eq!(rig.end(id).await.exit, Exit::Code(0));
    assert_gone(&pids);
}

#[tokio::test]
async fn even_the_quickest_exit_ends_what_is_left() {
    let mut rig = Rig::with(|settings| settings.steps[0].shell = vec!["sh".into(), "-c".into()]);
    for count in 1..=10 {
        assert_eq!(rig.output(script("setsid sleep 100 & echo $! >> pids; echo left")).await, "left\n");
        assert_gone(&rig.pids(count).await);
    }
}

#[tokio::test]
async fn a_timeout_ends_the_whole_tree() {
    let mut rig = Rig::new();
    let (id, pids) = family(&mut rig, Some(2.0)).await;
    let end = rig.end(id).await;
    assert!(end.exit == Exit::TimedOut && end.usage.seconds >= 2.0, "{end:?}");
    assert_gone(&pids);
}

#[tokio::test]
async fn a_stop_ends_the_whole_tree() {
    let mut rig = Rig::new();
    let (id, pids) = family(&mut rig, None).await;
    rig.send(Request::Stop(id));
    assert_eq!(rig.end(id).await.exit, Exit::Stopped);
    assert_gone(&pids);
}

#[tokio::test]
async fn a_shutdown_reports_each_attempt_and_closes() {
    let mut rig = Rig::new();
    let (id, pids) = family(&mut rig, None).await;
    rig.connection.take().unwrap().close().await;
    assert_gone(&pids);
    rig.until(|rig| rig.closed.clone()).await;
    assert_eq!(rig.ended(id).unwrap().exit, Exit::Stopped);
}

#[tokio::test]
async fn the_end_of_the_link_ends_everything() {
    let mut rig = Rig::new();
    let (id, pids) = family(&mut rig, None).await;
    rig.connection = None;
    assert_eq!(rig.end(id).await.exit, Exit::LinkLost);
    assert_gone(&pids);
}

#[tokio::test]
async fn a_signalled_or_killed_agent_leaves_nothing() {
    for sign in [Signal::TERM, Signal::KILL] {
        let mut rig = Rig::new();
        let (_, pids) = family(&mut rig, None).await;
        signal(rig.agent(), sign);
        rig.until(|rig| rig.closed.clone()).await;
        assert_gone(&pids);
    }
}

#[tokio::test]
async fn one_attempts_end_spares_anothers_daemon() {
    let mut rig = Rig::new();
    let (_, kept) = family(&mut rig, None).await;
    fs::remove_file(rig.path("pids")).unwrap();
    let (other, ended) = family(&mut rig, None).await;
    rig.send(Request::Stop(other));
    rig.end(other).await;
    rig.run(script("true")).await;
    assert_gone(&ended);
    assert!(kept.iter().all(|pid| alive(*pid)));
}

#[tokio::test]
async fn a_daemon_that_sheds_its_mark_is_still_ended() {
    let mut rig = Rig::new();
    rig.run(script("(ulimit -x 100; setsid sleep 100 & echo $! >> pids)")).await;
    assert_gone(&rig.pids(1).await);
}

#[tokio::test]
async fn a_handler_may_tidy_up_but_not_turn_the_end_into_a_success() {
    let mut rig = Rig::new();
    let id = rig.launch(script("trap 'sleep 0.1; touch tidied; exit 0' TERM; sleep 100 & echo $! >> pids; wait"));
    rig.pids(1).await;
    rig.send(Request::Shutdown);
    assert_eq!(rig.end(id).await.exit, Exit::Stopped);
    assert!(rig.path("tidied").exists());
}

#[tokio::test]
async fn a_filter_on_the_output_may_finish() {
    let mut rig = Rig::new();
    let output = rig.output(script("exec > >(sort -n | tail -1); seq 20000")).await;
    assert_eq!(output, "20000\n");
}

#[tokio::test]
async fn a_signal_from_elsewhere_is_reported_as_such() {
    let mut rig = Rig::new();
    assert_eq!(rig.run(script("kill -USR1 $$")).await.exit, Exit::Signal(Signal::USR1.as_raw()));
    assert_eq!(rig.run(script("kill -KILL 0")).await.exit, Exit::Signal(9));
}
