//! `--verbose`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::support::Scratch;

#[track_caller]
fn assert_has_line(log: &str, words: &[&str]) {
    let mut lines = log.lines();
    assert!(
        lines.any(|line| words.iter().all(|word| line.contains(word))),
        "no {words:?} in:\n{log}"
    );
}

#[test]
fn a_conversion_logs_its_opens_waits_spills_and_commit() {
    let scratch = Scratch::new();
    scratch.write_noise("in.arrows", 100, 5000);
    let ran = scratch.run("tailrace -v convert in.arrows out.parquet --memory 200kb");
    assert_eq!((ran.status, ran.stdout.as_str()), (Some(0), ""));
    assert_has_line(&ran.stderr, &["in.arrows", "opened", "format=ipc-stream"]);
    assert_has_line(&ran.stderr, &["waiting for memory", "limit=200000"]);
    assert_has_line(&ran.stderr, &["out.parquet", "spilling"]);
    assert_has_line(&ran.stderr, &["out.parquet", "committed", "rows=500000"]);
}

#[test]
fn a_stall_is_logged_while_it_lasts() {
    let scratch = Scratch::new();
    let mut child = scratch.spawn("count - --verbose");
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    let line = log.find(|line| line.as_ref().unwrap().contains("still waiting for input"));
    assert!(line.unwrap().unwrap().contains("standard input"));
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn retries_are_logged_without_the_urls_secrets() {
    let scratch = Scratch::new();
    let file = scratch.read("orders.arrow");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for (status, body) in [(503, &[][..]), (200, &file)] {
            let (mut client, _) = listener.accept().unwrap();
            BufReader::new(&client)
                .lines()
                .find(|line| line.as_ref().unwrap().is_empty());
            let length = body.len();
            write!(
                client,
                "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n"
            )
            .unwrap();
            client.write_all(body).unwrap();
        }
    });
    let ran = scratch.run(&format!(
        "tailrace count -v 'http://me:hunter2@{address}/a.arrow?sig=hunter2'"
    ));
    assert_eq!(ran.stdout, scratch.ok("tailrace count orders.arrow"));
    assert_has_line(&ran.stderr, &["/a.arrow", "request"]);
    assert_has_line(&ran.stderr, &["/a.arrow", "retrying", "503"]);
    assert!(!ran.stderr.contains("hunter2"), "{}", ran.stderr);
}

#[test]
fn on_unix_a_files_name_cannot_act_on_the_terminal() {
    let scratch = Scratch::new();
    scratch.write("a\x1b[2J\u{202e}.arrow", scratch.read("orders.arrow"));
    let ran = scratch.run("tailrace -v count a*.arrow");
    assert_has_line(&ran.stderr, &[r"a\u{1b}[2J\u{202e}.arrow", "opened"]);
    assert!(!ran.stderr.contains(['\x1b', '\u{202e}']));
}
