//! Standard input and output, and following input that grows.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};

use tailrace::blocking::{Reader, Writer};
use tailrace::{Format, ReadOptions, Source, WriteOptions};

use crate::support::{ENDINGS, Scratch, signal, wait_until};

#[test]
fn every_format_passes_through_a_pipe() {
    let scratch = Scratch::new();
    for format in ENDINGS {
        let convert = format!("tailrace convert orders.arrow - --to {format}");
        assert_eq!(
            scratch.ok(&format!("{convert} | tailrace count -")),
            "500\n"
        );
        assert_eq!(
            scratch
                .ok(&format!("{convert} | tailrace cat - | wc -l"))
                .trim(),
            "500"
        );
    }
}

#[test]
fn a_failing_convert_fails_the_next_one() {
    let scratch = Scratch::new();
    scratch.write_noise("cut.arrows", 50, 5000);
    scratch.ok("truncate -s -100 cut.arrows");
    for input in ["cut.arrows", "missing"] {
        for format in ENDINGS {
            let script = format!(
                "tailrace convert {input} - --to {format} --memory 100kb | tailrace convert - out.parquet \
                 || echo ${{PIPESTATUS[@]}}"
            );
            assert_eq!(scratch.run(&script).stdout, "1 1\n", "{input} as {format}");
            assert_eq!(scratch.names(), ["cut.arrows", "orders.arrow"]);
        }
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let scratch = Scratch::new();
    scratch.write_noise("big.arrow", 10, 10_000);
    for command in [
        "cat big.arrow",
        "cat big.arrow --table",
        "convert big.arrow - --to avro",
    ] {
        assert_eq!(
            scratch
                .ok(&format!("tailrace {command} | head -c 9 | wc -c"))
                .trim(),
            "9"
        );
    }
}

#[test]
fn a_closed_pipe_hides_no_fault() {
    let scratch = Scratch::new();
    let mut child = scratch.spawn("verify - missing");
    drop(child.stdout.take());
    child
        .stdin
        .take()
        .unwrap()
        .write_all(&scratch.read("orders.arrow"))
        .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn on_linux_a_full_device_is_an_error() {
    let scratch = Scratch::new();
    for command in [
        "cat orders.arrow",
        "count orders.arrow",
        "convert orders.arrow - --to avro",
    ] {
        scratch.fails(
            &format!("tailrace {command} > /dev/full"),
            1,
            "standard output: No space",
        );
    }
}

/// Each batch must come out before the next goes in, or this never ends.
#[test]
fn following_passes_batches_on_as_they_come() {
    let scratch = Scratch::new();
    for (from, to) in [
        ("a.arrows", "ipc-stream"),
        ("b.arrows", "avro"),
        ("c.avro", "ipc-stream"),
    ] {
        let orders = Reader::open(scratch.path("orders.arrow"), ReadOptions::new()).unwrap();
        let first = orders.map(Result::unwrap).next().unwrap().slice(0, 3);
        let mut live = Writer::create(
            scratch.path(from),
            first.schema(),
            WriteOptions::new().live(true),
        )
        .unwrap();
        let mut send = || {
            live.write(first.clone())
                .and_then(|()| live.flush())
                .unwrap()
        };
        send();

        let mut convert = scratch.spawn(&format!("convert {from} - --follow --to {to}"));
        let mut cat = scratch.spawn(&format!("cat {from} --follow"));
        let mut lines = BufReader::new(cat.stdout.take().unwrap()).lines();
        let output = Source::blocking_reader(convert.stdout.take().unwrap());
        let mut batches = Reader::open(output, ReadOptions::new().follow(true)).unwrap();
        assert_eq!(batches.format(), to.parse::<Format>().unwrap());
        for _ in 0..3 {
            assert_eq!(batches.next().unwrap().unwrap().num_rows(), 3);
            assert!(lines.nth(2).unwrap().unwrap().starts_with("{\"id\":1003,"));
            send();
        }
        for child in [&mut convert, &mut cat] {
            signal(child, "TERM");
            child.wait().unwrap();
        }
    }
}

#[test]
fn a_failure_to_write_ends_the_command_though_its_input_is_idle() {
    let scratch = Scratch::new();
    scratch.ok("tailrace convert orders.arrow open.arrows; truncate -s -8 open.arrows");
    let stream = scratch.read("open.arrows");
    let (first, second) = stream.split_at(stream.len() - 100);
    let mut convert = scratch.spawn("convert - parts --max-file-rows 250");
    let mut stdin = convert.stdin.take().unwrap();
    stdin.write_all(first).unwrap();
    wait_until(|| scratch.path("parts/part-00000.parquet").exists());
    scratch.write("parts/part-00001.parquet", "mine");
    stdin.write_all(second).unwrap();
    wait_until(|| convert.try_wait().unwrap().is_some());
    assert_eq!(convert.wait().unwrap().code(), Some(1));
    assert_eq!(scratch.read("parts/part-00001.parquet"), b"mine");
}

#[test]
fn live_output_can_be_read_while_it_is_written() {
    let scratch = Scratch::new();
    scratch.ok("tailrace convert orders.arrow open.arrows; truncate -s -8 open.arrows");
    let mut convert = scratch.spawn("convert open.arrows live.avro --follow --live");
    wait_until(|| scratch.run("tailrace count live.avro").stdout == "500\n");
    let mut input = File::options()
        .append(true)
        .open(scratch.path("open.arrows"))
        .unwrap();
    input.write_all(b"\xff\xff\xff\xff\0\0\0\0").unwrap();
    assert!(convert.wait().unwrap().success());
    assert_eq!(
        scratch.ok("tailrace verify live.avro"),
        "live.avro: ok, 500 rows\n"
    );
}
