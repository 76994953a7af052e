//! What an operator sees: metrics, logs, reasons and a clean stop.

use std::io::{Read, Write};

use rustix::process::Signal;

use crate::lab::{COUNTED, GATED, Lab, ONE_FLOAT, eventually, json_lines};

pub fn get(address: &str, path: &str, token: &str) -> String {
    let (mut stream, mut answer) = (std::net::TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.0\r\nAuthorization: Bearer {token}\r\n\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn metrics_and_json_logs_tell_what_happened() {
    let lab = Lab::new("budget = 12\nlease = '1s'", ONE_FLOAT);
    let coordinator = lab.serve("serve --log-format json");
    lab.run("create s.toml", 0);
    lab.run(&format!("work s --max-trials 11 -- {COUNTED}"), 0);
    let doomed = lab.start(&format!("work s -j 3 -- {GATED}"));
    let (address, token) = (lab.connection().address, lab.read(".krige/read-token"));
    let shows =
        |line: &str| eventually(line, || get(&address, "/metrics", &token).lines().any(|it| it == line).then_some(()));
    shows(r#"krige_waiting_workers{study="s"} 2"#);
    drop(doomed);
    shows(r#"krige_lapses_total{study="s"} 1"#);
    shows(r#"krige_ask_seconds_count{study="s"} 12"#);
    // The model is fitted for each trial after the first four results.
    shows(r#"krige_refit_seconds_count{study="s"} 8"#);
    shows(r#"krige_trials{study="s",state="completed"} 11"#);
    shows(r#"krige_fallbacks_total{study="s"} 0"#);
    assert!(get(&address, "/metrics", "guess").starts_with("HTTP/1.0 401"));
    assert!(get(&address, "/readyz", "").starts_with("HTTP/1.0 200"));

    lab.write("odd.toml", &format!("name = 'a\"}} 1\\'\n{}", lab.read("s.toml")));
    lab.run("create odd.toml", 0);
    shows(r#"krige_lapses_total{study="a\"} 1\\"} 0"#);

    coordinator.signal(Signal::TERM);
    let log = json_lines(&coordinator.exits(0).stderr);
    assert!(log.iter().any(|line| line["level"] == "WARN" && line["study"] == "s" && line["trial"] == 12), "{log:?}");
    assert_eq!(json_lines(&lab.run("status t --log-format json", 2).stderr)[0]["level"], "ERROR");
}

#[test]
fn status_says_why_nothing_runs() {
    let lab = Lab::new("budget = 3\nlease = '4s'", ONE_FLOAT);
    lab.run("create s.toml", 0);
    assert!(lab.why().starts_with("no coordinator is running"));
    let _coordinator = lab.serve("serve");
    assert_eq!(lab.why(), "no worker has asked for a trial yet");
    lab.run("ask s", 0);
    assert!(lab.why().contains("wait to be told or released"));
    lab.run("tell s 1 0.5", 0);
    assert!(lab.why().contains("ended a trial"));
    let doomed = lab.start(&format!("work s -- {GATED}"));
    lab.wait_for_lines("ran", 1);
    assert_eq!(lab.why(), "");
    drop(doomed);
    eventually("silence", || lab.why().contains("are silent").then_some(()));
    eventually("the lapse", || lab.why().contains("fell silent").then_some(()));
}

#[test]
fn a_stopped_coordinator_leaves_one_file_and_its_workers_go_on_with_the_next() {
    let lab = Lab::new("budget = 2", ONE_FLOAT);
    let coordinator = lab.serve("serve");
    lab.run("create s.toml", 0);
    let worker = lab.start(&format!("work s -j 3 -- {GATED}"));
    lab.wait_for_lines("ran", 2);
    coordinator.signal(Signal::TERM);
    coordinator.exits(0);
    assert!(!lab.path(".krige/connection.json").exists() && !lab.path(".krige/store.sqlite-wal").exists());
    lab.write("go", "");
    let _coordinator = lab.serve("serve");
    worker.exits(0);
    assert_eq!((lab.read("ran").lines().count(), lab.states()), (2, vec!["completed".to_owned(); 2]));
}

#[test]
fn the_descriptor_limit_is_raised_and_a_worker_takes_one_connection() {
    let lab = Lab::new("budget = 40", ONE_FLOAT);
    let coordinator = lab.start_under(&["sh", "-c", r#"ulimit -Sn 64 && exec "$0" "$@""#], "serve");
    coordinator.says("serving at");
    lab.run("create s.toml", 0);
    let _worker = lab.start(&format!("work s -j 40 -- {GATED}"));
    lab.wait_for_lines("ran", 40);
    let (address, port) =
        (lab.connection().address, lab.connection().address.rsplit(':').next().unwrap().parse::<u16>().unwrap());
    let established = format!(r#"awk '$3 ~ /:{port:04X}$/ && $4 == "01"' /proc/net/tcp"#);
    assert_eq!(lab.shell(&established).lines().count(), 1);
    let _crowd: Vec<_> = (0..200).map(|_| std::net::TcpStream::connect(&address).unwrap()).collect();
    lab.run("status s", 0);
}
