//! Launches wait for their share, and each gets exactly one answer.

use std::collections::BTreeSet;
use std::fs;

use sweepstake::facts::{AttemptId, Exit, Share};
use sweepstake::protocol::pack::Stream;
use sweepstake::protocol::{Launch, Report, Request};

use crate::rig::{Rig, argv, script, words};

fn answered(rig: &Rig) -> Vec<AttemptId> {
    let answer = |report: &Report| match report {
        Report::Ended { attempt, .. } | Report::Returned(attempt) => Some(*attempt),
        _ => None,
    };
    rig.reports.iter().filter_map(answer).collect()
}

#[tokio::test]
async fn a_wide_launch_is_not_overtaken_and_runs_alone() {
    let mut rig = Rig::new();
    let launch = |name: &str, cores| Launch {
        share: Share { cores, ..Share::default() },
        ..script(&format!("echo -n '{name}(' >> order; sleep 0.05; echo -n ')' >> order"))
    };
    let ids = [rig.launch(launch("a", 1)), rig.launch(launch("b", 4)), rig.launch(launch("c", 1))];
    rig.end(ids[2]).await;
    assert_eq!(fs::read_to_string(rig.path("order")).unwrap(), "a()b()c()");
    assert!(!rig.settings.pack.exists(), "silent attempts need no file");
}

#[tokio::test]
async fn only_what_has_not_started_is_given_back() {
    let mut rig = Rig::with(|settings| settings.capacity.cores = 1);
    let running = rig.launch(script("echo $$ >> pids; sleep 100"));
    let waiting = [(); 3].map(|()| rig.launch(script("touch ran")));
    rig.pids(1).await;
    for request in [Request::Recall(running), Request::Recall(waiting[1]), Request::Stop(waiting[0])] {
        rig.send(request);
    }
    rig.until(|rig| (answered(rig) == [waiting[1], waiting[0]]).then_some(())).await;
    rig.send(Request::Shutdown);
    assert_eq!(rig.end(running).await.exit, Exit::Stopped);
    assert!(rig.reports.contains(&Report::Returned(waiting[2])) && !rig.path("ran").exists());
}

#[tokio::test]
async fn no_two_attempts_share_a_gpu() {
    let mut rig = Rig::with(|settings| settings.gpu_ids = words(&["GPU-a", "MIG-b", "7"]));
    let hold = "ids=${CUDA_VISIBLE_DEVICES//,/ }; mkdir $ids; sleep 0.03; rmdir $ids; echo $ids";
    let launch = |gpus| Launch { share: Share { cores: 1, gpus, memory: 0 }, ..script(hold) };
    let launched = [1, 1, 2, 1, 3, 1, 1, 1, 2].map(|gpus| (rig.launch(launch(gpus)), gpus));
    for (id, gpus) in launched {
        let end = rig.end(id).await;
        assert_eq!(end.exit, Exit::Code(0), "{}", end.stderr_tail);
        assert_eq!(rig.log(id, Stream::Stdout, end.log).split_whitespace().count(), gpus as usize);
    }
    assert!(matches!(rig.run(launch(4)).await.exit, Exit::NotStarted(_)));
}

#[tokio::test]
async fn a_rush_with_stops_and_recalls_gets_one_answer_each_and_keeps_logs_apart() {
    const COUNT: usize = 1500;
    let mut rig = Rig::new();
    let mut rng = fastrand::Rng::with_seed(1);
    for index in 1..=COUNT {
        let id = rig.launch(argv(&["echo", &index.to_string()]));
        let recent = AttemptId(id.0.saturating_sub(rng.u64(..12)));
        match rng.u8(..10) {
            0 => rig.send(Request::Stop(recent)),
            1 => rig.send(Request::Recall(recent)),
            2 => rig.until(|rig| (answered(rig).len() + 8 >= index).then_some(())).await,
            _ => {}
        }
    }
    rig.until(|rig| (answered(rig).len() >= COUNT).then_some(())).await;
    rig.connection.take().unwrap().close().await;
    rig.until(|rig| rig.closed.clone()).await;
    assert_eq!((answered(&rig).len(), BTreeSet::from_iter(answered(&rig)).len()), (COUNT, COUNT));
    let mut running = BTreeSet::new();
    for report in &rig.reports {
        match report {
            Report::Started { attempt, .. } => assert!(running.insert(*attempt)),
            Report::Sampled { attempt, .. } => assert!(running.contains(attempt)),
            Report::Ended { attempt, exit, log, .. } => {
                assert!(running.remove(attempt));
                let text = rig.log(*attempt, Stream::Stdout, log.clone());
                assert!(*exit == Exit::Stopped || text == format!("{attempt}\n"), "{report:?}: {text:?}");
            }
            other => assert!(matches!(other, Report::Returned(_)), "{other:?}"),
        }
    }
}
