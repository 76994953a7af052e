//! Tokens and TLS.

use std::io::Read;

use crate::lab::{Lab, ONE_FLOAT, eventually};

#[test]
fn off_loopback_there_is_tls_with_a_pinned_authority_that_survives_restarts() {
    let (lab, stranger) = (Lab::new("budget = 2", ONE_FLOAT), Lab::new("", ""));
    let serve = "serve --listen 0.0.0.0:0 --advertise localhost";
    let _other = stranger.serve(serve);
    drop(lab.serve(serve));
    lab.write("ca.pem", &lab.connection().ca.unwrap());
    lab.write("wrong.pem", &stranger.connection().ca.unwrap());
    let _coordinator = lab.serve(serve);
    lab.run("create s.toml --dir elsewhere --connect .krige/connection.json", 0);
    let environment = format!("KRIGE_ADDRESS={} KRIGE_TOKEN={}", lab.connection().address, lab.connection().token);
    lab.start(&format!("{environment} KRIGE_CA=wrong.pem work s -- echo {{x}}")).says("invalid peer certificate");
    lab.run(&format!("{environment} KRIGE_CA=ca.pem work s --dir elsewhere -- echo {{x}}"), 0);
    assert_eq!(lab.states(), ["completed"; 2]);
}

#[test]
fn the_token_never_leaves_the_machine_in_clear() {
    // The refusal comes before any connection; the name is one that can never resolve.
    Lab::new("", "").run("KRIGE_ADDRESS=coordinator.invalid:7470 KRIGE_TOKEN=t list", 2).says("in clear");
}

#[test]
fn the_token_never_goes_to_whoever_takes_a_dead_coordinators_port() {
    let lab = Lab::new("", ONE_FLOAT);
    lab.run("create s.toml", 0);
    drop(lab.serve("serve"));
    let (connection, runtime) = (lab.connection(), tokio::runtime::Runtime::new().unwrap());
    let seen = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let record = {
        let seen = seen.clone();
        move |request: tonic::Request<()>| {
            seen.lock().unwrap().push(request.metadata().contains_key("authorization"));
            Ok(request)
        }
    };
    // It speaks gRPC and claims to be healthy, so that a client would go on to its real call.
    runtime.block_on(async {
        let (reporter, health) = tonic_health::server::health_reporter();
        reporter.set_service_status("krige.v1.CoordinatorService", tonic_health::ServingStatus::Serving).await;
        let mut squatter = tonic::transport::Server::builder().layer(tonic::service::InterceptorLayer::new(record));
        tokio::spawn(squatter.add_service(health).serve(connection.address.parse().unwrap()));
    });
    let environment = format!("KRIGE_ADDRESS={} KRIGE_TOKEN={}", connection.address, connection.token);
    for line in
        ["work s -- true", "work s --connect .krige/connection.json -- true", &format!("{environment} work s -- true")]
    {
        let before = seen.lock().unwrap().len();
        let _worker = lab.start(line);
        eventually("three tries", || (seen.lock().unwrap().len() >= before + 3).then_some(()));
    }
    assert!(!seen.lock().unwrap().contains(&true));
}

#[test]
fn the_read_only_token_reads_and_changes_nothing() {
    let lab = Lab::new("", ONE_FLOAT);
    let _coordinator = lab.serve("serve");
    lab.run("create s.toml", 0);
    lab.run("ask s", 0);
    let reader = format!("KRIGE_ADDRESS={} KRIGE_TOKEN={}", lab.connection().address, lab.read(".krige/read-token"));
    let before = lab.run(&format!("{reader} backup s"), 0).stdout;
    lab.write("s.jsonl", &before.replace(r#""name":"s""#, r#""name":"t""#));
    for command in ["list", "status s", "export s"] {
        lab.run(&format!("{reader} {command}"), 0);
    }
    for command in
        ["ask s", "tell s 1 0.5", "release s", "resume s", "create s.toml", "restore s.jsonl", "work s -- true"]
    {
        lab.run(&format!("{reader} {command}"), 1).says("may only read");
    }
    assert_eq!(lab.run("backup s", 0).stdout, before);
}

#[test]
fn tls_and_the_token_go_only_by_their_flags() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    let coordinator = lab.serve("serve --listen 0.0.0.0:0 --advertise localhost --no-tls");
    coordinator.says("without TLS");
    let address = lab.connection().address;
    lab.run(&format!("KRIGE_ADDRESS={address} KRIGE_CA=none list"), 1).says("token");
    lab.run("run s.toml -- echo {x}", 0);
    drop(coordinator);
    let _coordinator = lab.serve(&format!("serve --listen {address} --no-token"));
    lab.run(&format!("KRIGE_ADDRESS={address} best s"), 0);
}

#[test]
fn secrets_reach_neither_logs_nor_trials() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    let secrets = "KRIGE_LOG=trace KRIGE_TOKEN=secret-1 KRIGE_READ_TOKEN=secret-2 KRIGE_STORE=";
    let coordinator = lab.serve(&format!("{secrets} serve"));
    let run = lab.run(&format!("{secrets}secret-3 run s.toml -- sh -c 'env; echo {{x}}'"), 0);
    let help = lab.run(&format!("{secrets}secret-3 serve --help"), 0).stdout;
    for text in [coordinator.log(), run.stderr, help, lab.run("logs s 1", 0).stdout, lab.run("backup s", 0).stdout] {
        assert!(!text.contains("secret-"), "{text:.2000}");
    }
}

#[test]
fn a_silent_or_foreign_connection_does_not_disturb_the_others() {
    let lab = Lab::new("budget = 2", ONE_FLOAT);
    let _coordinator = lab.serve("serve --listen 0.0.0.0:0 --advertise localhost");
    let [_silent, mut foreign] = [(); 2].map(|()| std::net::TcpStream::connect(lab.connection().address).unwrap());
    std::io::Write::write_all(&mut foreign, b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    let mut answer = Vec::new();
    let _ = foreign.read_to_end(&mut answer);
    assert!(!answer.starts_with(b"HTTP"));
    lab.run("run s.toml -- echo {x}", 0);
}

#[test]
#[ignore = "needs openssl and curl"]
fn users_own_certificates_serve_workers_and_scrapers() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    lab.shell(
        "new='openssl req -x509 -newkey rsa:2048 -nodes -days 2'; names='-addext subjectAltName=DNS:localhost'
         $new -subj /CN=authority -keyout ca.key -out ca.pem
         $new -subj /CN=localhost $names -keyout self.key -out self.pem
         $new -subj /CN=localhost $names -addext basicConstraints=CA:FALSE -CA ca.pem -CAkey ca.key -keyout signed.key -out signed.pem
         cat self.key self.pem > both.pem",
    );
    let serve = "serve --listen 0.0.0.0:0 --advertise localhost";
    for (options, trusted) in [
        ("--tls-cert self.pem --tls-key self.key", "self.pem"),
        ("--tls-cert both.pem --tls-key both.pem", ".krige/trust.pem"),
        ("--tls-cert signed.pem --tls-key signed.key", "ca.pem"),
        ("--tls-cert signed.pem --tls-key signed.key --tls-ca ca.pem", ".krige/trust.pem"),
        ("", ".krige/trust.pem"),
    ] {
        let _coordinator = lab.serve(&format!("{serve} {options}"));
        lab.run("run s.toml -- echo {x}", 0);
        let connection = lab.connection();
        assert!(!connection.ca.unwrap().contains("PRIVATE"));
        lab.run(
            &format!("KRIGE_ADDRESS={} KRIGE_TOKEN={} KRIGE_CA={trusted} best s", connection.address, connection.token),
            0,
        );
        for version in ["--http1.1", "--http2"] {
            let bearer = r#"-H "Authorization: Bearer $(cat .krige/read-token)""#;
            let scrape = format!(
                "curl -fsS --noproxy '*' {version} --cacert {trusted} {bearer} https://{}/metrics",
                connection.address
            );
            assert!(lab.shell(&scrape).contains("krige_leading 1"));
        }
    }
    lab.run(&format!("{serve} --tls-cert self.pem --tls-key ca.key"), 2).says("they must match");
    lab.run(&format!("{serve} --tls-cert self.key --tls-key self.pem"), 2).says("no certificate");
    lab.run(&format!("{serve} --tls-cert signed.pem --tls-key signed.key --tls-ca self.pem"), 2)
        .says("workers would refuse it");
}

#[test]
fn a_store_url_that_may_be_misread_is_refused_without_showing_its_password() {
    let lab = Lab::new("", ONE_FLOAT);
    for (url, cause) in [
        ("postgres://k@127.0.0.1:1/t?pasword=secret", "did you mean `password`"),
        ("postgres://k:secret@127.0.0.1:1/t?ssl_mode=verify-full", "did you mean `sslmode`"),
        ("postgres://k:a@localhost/secret#x@127.0.0.1:1/t", "percent-encode"),
        ("mysql://k:secret@127.0.0.1:1/t", "postgres://USER@HOST"),
    ] {
        let exit = lab.run(&format!("serve --store '{url}'"), 2);
        assert!(exit.stderr.contains(cause) && !exit.stderr.contains("secret"), "{}", exit.stderr);
    }
    let waiting = lab.start("KRIGE_STORE=postgres://k@127.0.0.1:1/t create s.toml");
    waiting.says("no coordinator serves");
    assert!(!lab.path(".krige/store.sqlite").exists());
}
