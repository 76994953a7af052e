//! Load on a real coordinator process, over loopback. docs/benchmarks.md has the method and the figures.
//!
//!     cargo bench --bench load -- throughput | busy WORKERS SECONDS [SPREAD] | reporting WORKERS SECONDS | restart | failover

mod busy;
mod recovery;
mod rig;
mod throughput;

#[tokio::main]
async fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let number = |word: &str| word.parse::<f64>().expect("a number");
    rig::raise_descriptor_limit();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["throughput"] => throughput::run().await,
        ["busy", workers, seconds] => busy::run(number(workers) as usize, number(seconds), 0.5, false).await,
        ["reporting", workers, seconds] => busy::run(number(workers) as usize, number(seconds), 0.5, true).await,
        ["busy", workers, seconds, spread] => {
            busy::run(number(workers) as usize, number(seconds), number(spread), false).await
        }
        ["restart"] => recovery::restart().await,
        ["failover"] => recovery::failover().await,
        _ => eprintln!(
            "name one: throughput, busy WORKERS SECONDS [SPREAD], reporting WORKERS SECONDS, restart, failover"
        ),
    }
}
