//! Durable trials per second when the objective and the search are free.

use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use crate::rig::{self, Coordinator};

const CONNECTIONS: usize = 8;
const SLOTS: usize = 64;
const SPAN: Duration = Duration::from_secs(6);

pub async fn run() {
    let dir = tempfile::tempdir().unwrap();
    let (coordinator, client) = (Coordinator::start(dir.path()), rig::client(dir.path()));
    let spec = rig::create(&client, 10, "random").await;
    let (mut slots, began) = (JoinSet::new(), Instant::now());
    for client in (0..CONNECTIONS).flat_map(|_| vec![rig::client(dir.path()); SLOTS]) {
        let spec = spec.clone();
        slots.spawn(async move {
            let mut told = 0;
            while began.elapsed() < SPAN {
                rig::tell(&client, &spec, rig::ask(&client, &spec, 1).await.remove(0)).await;
                told += 1;
            }
            told
        });
    }
    let (told, took) = (slots.join_all().await.into_iter().sum::<u32>(), began.elapsed());
    drop(coordinator);
    let _coordinator = Coordinator::start(dir.path());
    assert_eq!(client.study(&spec.name).await.unwrap().summary.counts.completed, told, "not all survived a kill");
    println!("{:.0} trials/s", f64::from(told) / took.as_secs_f64());
}
