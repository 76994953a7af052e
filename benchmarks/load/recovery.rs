//! How soon a study is served again.

use std::time::{Duration, Instant};

use krige_proto::ListTrialsRequest;
use krige_proto::coordinator_service_client::CoordinatorServiceClient;
use rustix::process::Signal;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::rig::{self, Coordinator};

const TRIALS: u32 = 100_000;
const SLOTS: u32 = 1000;

/// A study of the default search grows large, and its coordinator is killed.
pub async fn restart() {
    let dir = tempfile::tempdir().unwrap();
    let (coordinator, client) = (Coordinator::start(dir.path()), rig::client(dir.path()));
    let (spec, mut slots, began) = (rig::create(&client, 20, "auto").await, JoinSet::new(), Instant::now());
    for (client, spec) in vec![(client.clone(), spec.clone()); SLOTS as usize] {
        slots.spawn(async move {
            for _ in 0..TRIALS / SLOTS {
                rig::tell(&client, &spec, rig::ask(&client, &spec, 1).await.remove(0)).await;
            }
        });
    }
    slots.join_all().await;
    println!("{TRIALS} trials took {:.1?}, with a peak of {} MiB", began.elapsed(), coordinator.peak_mib());
    drop(coordinator);
    let (began, coordinator) = (Instant::now(), Coordinator::start(dir.path()));
    client.study(&spec.name).await.unwrap();
    println!("after a kill, it answers in {:.2?}", began.elapsed());
    rig::ask(&client, &spec, 1).await;
    println!("and gives a new point in {:.2?}", began.elapsed());

    let connection = std::fs::read(dir.path().join("connection.json")).unwrap();
    let krige_client::Connection { address, token, .. } = serde_json::from_slice(&connection).unwrap();
    let mut stock = CoordinatorServiceClient::connect(format!("http://{address}")).await.unwrap();
    let (began, mut after_id, mut more) = (Instant::now(), 0, true);
    while more {
        let mut request =
            tonic::Request::new(ListTrialsRequest { study: spec.name.clone(), after_id, ..Default::default() });
        request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
        let page = stock.list_trials(request).await.unwrap().into_inner();
        (after_id, more) = (after_id + page.trials.len() as u32, page.more);
    }
    println!(
        "a stock client lists {after_id} trials in {:.2?}; the peak is {} MiB",
        began.elapsed(),
        coordinator.peak_mib()
    );
}

/// The longest that a worker goes without an answer when its leader ends in each way.
pub async fn failover() {
    assert!(std::env::var_os("KRIGE_STORE").is_some(), "set KRIGE_STORE to a database");
    for (how, signal) in [("stopped", Signal::TERM), ("killed", Signal::KILL), ("frozen", Signal::STOP)] {
        let mut gaps = Vec::new();
        for _ in 0..5 {
            let dirs = [(); 2].map(|()| tempfile::tempdir().unwrap());
            let (leader, client) = (Coordinator::start(dirs[0].path()), rig::client(dirs[0].path()));
            let spec = rig::create(&client, 10, "random").await;
            let standby = Coordinator::start(dirs[1].path());
            sleep(Duration::from_millis(rand::random_range(1500..2500))).await;
            let assignment = rig::ask(&client, &spec, 1).await.remove(0);
            leader.signal(signal);
            let began = Instant::now();
            sleep(Duration::from_millis(20)).await;
            rig::tell(&client, &spec, assignment).await;
            gaps.push(began.elapsed());
            standby.signal(Signal::TERM);
            sleep(Duration::from_millis(200)).await;
        }
        println!("leader {how}: {}", rig::spread(gaps));
    }
}
