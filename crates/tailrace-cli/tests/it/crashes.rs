//! Signals and full disks leave the old file or the whole new one.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::time::Instant;

use serde_json::json;

use crate::support::{ENDINGS, Scratch, signal, wait_until};

const OLD: &[u8] = b"old\n";

#[test]
fn on_unix_a_signal_removes_what_was_staged() {
    for (name, number) in [("HUP", 1), ("INT", 2), ("TERM", 15)] {
        let scratch = Scratch::new();
        scratch.ok("tailrace convert orders.arrow in.arrows; echo old > out.parquet");
        let stream = scratch.read("in.arrows");
        let before = scratch.names();
        let mut child = scratch.spawn("convert - out.parquet");
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(&stream[..stream.len() - 8]).unwrap();
        wait_until(|| scratch.names() != before);
        // As with Ctrl-C on a pipeline, the input ends too, at a place where it looks whole.
        signal(&child, name);
        drop(stdin);
        assert_eq!(child.wait().unwrap().signal(), Some(number));
        assert_eq!(
            (scratch.names(), scratch.read("out.parquet")),
            (before, OLD.to_vec())
        );
    }
}

#[test]
fn a_signal_says_which_rolled_files_stay() {
    let scratch = Scratch::new();
    scratch.ok("tailrace convert orders.arrow open.arrows; truncate -s -8 open.arrows");
    let child = scratch
        .spawn("convert open.arrows parts --to ipc-stream --max-file-rows 200 --follow --json");
    wait_until(|| scratch.path("parts/part-00001.arrows").exists());
    signal(&child, "INT");
    let output = child.wait_with_output().unwrap();
    let kept: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(kept["rows"], 400);
    assert!(
        String::from_utf8(output.stderr)
            .unwrap()
            .contains("parts/part-00001.arrows was finished")
    );
    assert_eq!(
        scratch.ok("ls -A parts"),
        "part-00000.arrows\npart-00001.arrows\n"
    );
}

#[test]
fn kill_before_the_rename_leaves_the_old_file() {
    for ending in ENDINGS {
        let scratch = Scratch::new();
        scratch.write_noise("in.arrows", 100, 5000);
        let name = format!("out.{ending}");
        scratch.write(&name, OLD);
        let option = match ending {
            "parquet" => " --set parquet.row-group-rows=5000",
            _ => "",
        };
        let mut child = scratch.spawn(&format!("convert - {name} --memory 200kb{option}"));
        // The input stays open without its end marker, so the output cannot be finished.
        let stream = scratch.read("in.arrows");
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(&stream[..stream.len() - 8]).unwrap();
        let has_staged_data = || {
            let mut names = scratch.names().into_iter();
            names.any(|name| name.ends_with(".tmp") && scratch.read(&name).len() > 40_000)
        };
        wait_until(has_staged_data);
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(9));
        assert!(has_staged_data(), "{name}");
        assert_eq!(scratch.read(&name), OLD);

        assert_eq!(
            scratch.json("tailrace clean . --json")["leftovers"],
            json!([])
        );
        let listed = scratch.json("tailrace clean . --older-than 0s --dry-run --json");
        assert_eq!(listed["leftovers"][0]["kind"], "staged-file");
        assert!(has_staged_data(), "{name}");
        scratch.json("tailrace clean . --older-than 0s --json");
        assert_eq!(scratch.names(), ["in.arrows", "orders.arrow", &name]);
    }
}

#[test]
fn on_unix_an_ignored_signal_stays_ignored() {
    let scratch = Scratch::new();
    let script = "tailrace convert orders.arrow in.arrows; mkfifo pipe; trap '' INT HUP
        tailrace convert pipe out.avro & exec 3> pipe; kill -INT $!; kill -HUP $!
        cat in.arrows >&3; exec 3>&-; wait $!; tailrace count out.avro";
    assert_eq!(scratch.ok(script), "500\n");
}

/// These kills come at random moments, to search around the rename.
/// `TAILRACE_KILLS` raises the number of moments for each format.
#[test]
fn kill_leaves_the_old_file_or_the_whole_new_one() {
    let kills = std::env::var("TAILRACE_KILLS").map_or(5, |count| count.parse().unwrap());
    let scratch = Scratch::new();
    scratch.write_noise("in.arrow", 30, 5000);
    let mut rng = fastrand::Rng::with_seed(9);
    for ending in ENDINGS {
        let name = format!("out.{ending}");
        let mut convert = format!("convert in.arrow {name} --memory 200kb");
        if ending == "avro" {
            convert += &format!(" --set avro.sync-marker={:032x}", u128::MAX / 7);
        }
        let started = Instant::now();
        assert!(scratch.spawn(&convert).wait().unwrap().success());
        let duration = started.elapsed();
        let new = scratch.read(&name);
        for _ in 0..kills {
            scratch.write(&name, OLD);
            let mut child = scratch.spawn(&convert);
            std::thread::sleep(duration.mul_f64(rng.f64() * 1.2));
            child.kill().unwrap();
            child.wait().unwrap();
            let left = scratch.read(&name);
            assert!(
                left == OLD || left == new,
                "{name} has {} bytes",
                left.len()
            );
        }
    }
    let mut visible = scratch.names();
    visible.retain(|name| !name.starts_with('.'));
    assert_eq!(visible.len(), 2 + ENDINGS.len(), "{visible:?}");
}

#[test]
fn on_unix_a_file_size_limit_leaves_the_old_file() {
    let scratch = Scratch::new();
    scratch.write_noise("in.arrow", 10, 5000);
    for ending in ENDINGS {
        let name = format!("out.{ending}");
        scratch.write(&name, OLD);
        let before = scratch.names();
        scratch.fails(
            &format!("ulimit -f 100; tailrace convert in.arrow {name}"),
            1,
            "File too large",
        );
        assert_eq!(
            (scratch.names(), scratch.read(&name)),
            (before, OLD.to_vec())
        );
    }
}

#[test]
fn on_linux_a_full_disk_leaves_the_old_file() {
    let scratch = Scratch::new();
    scratch.write_noise("in.arrow", 10, 5000);
    // The mount is private to the script, and goes away with it.
    let on_small_disk = |script: &str| {
        format!(
            "mkdir -p disk; unshare -rm bash -ec 'mount -t tmpfs -o size=200k none disk; {script}'"
        )
    };
    if scratch.run(&on_small_disk("true")).status != Some(0) {
        let note = "skipped the full disk: this user may not mount a tmpfs";
        return writeln!(std::io::stderr(), "{note}").unwrap();
    }
    for ending in ENDINGS {
        let script = format!(
            "cd disk; echo old > a.{ending}; tailrace convert ../in.arrow a.{ending} || echo $?; cat *; ls -A"
        );
        let ran = scratch.fails(&on_small_disk(&script), 0, "No space left");
        assert_eq!(ran.stdout, format!("1\nold\na.{ending}\n"));
    }
}
