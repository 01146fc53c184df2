//! The program on Windows, with no shell to expand a glob.

#![cfg(windows)]
#![allow(clippy::unwrap_used)]

use std::fs;
use std::io::Write;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Console::{
    CTRL_C_EVENT, GenerateConsoleCtrlEvent, SetConsoleCtrlHandler,
};

/// It starts with `orders.arrow`, the sample of 500 rows.
fn scratch() -> TempDir {
    let scratch = tempfile::tempdir().unwrap();
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../samples/orders.arrow");
    fs::copy(sample, scratch.path().join("orders.arrow")).unwrap();
    scratch
}

fn command(scratch: &TempDir, args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tailrace"));
    command.args(args.split(' ')).current_dir(scratch);
    command
}

#[track_caller]
fn output(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {errors}");
    output.stdout
}

#[test]
fn it_expands_globs_itself() {
    let scratch = scratch();
    output(&mut command(
        &scratch,
        r"convert orders.arrow parts\ --max-file-rows 200",
    ));
    for (glob, rows) in [
        (r"parts\*.parquet", "500\n"),
        (r".\PARTS\Part-0000[12].*", "300\n"),
        (r"**\part-?????.parquet *.arrow", "1000\n"),
    ] {
        let printed = output(&mut command(&scratch, &format!("count {glob}")));
        assert_eq!(printed, rows.as_bytes(), "{glob}");
    }
}

#[test]
fn standard_streams_carry_every_byte_as_it_is() {
    let scratch = scratch();
    // The C library's text mode would double the first, drop from the second and stop at the third.
    let text = "a\n\"\n\r\n\x1a é\"\n";
    fs::write(scratch.path().join("in.csv"), text).unwrap();
    for format in ["parquet", "avro", "arrow", "arrows"] {
        let mut first = command(&scratch, &format!("convert in.csv - --to {format}"));
        let mut first = first.stdout(Stdio::piped()).spawn().unwrap();
        let mut second = command(&scratch, "convert - - --to csv");
        assert_eq!(
            output(second.stdin(first.stdout.take().unwrap())),
            text.as_bytes()
        );
        assert!(first.wait().unwrap().success());
    }
    let file = fs::File::open(scratch.path().join("orders.arrow")).unwrap();
    assert_eq!(output(command(&scratch, "count -").stdin(file)), b"500\n");
}

#[test]
fn a_file_can_be_replaced_by_its_own_rows() {
    let scratch = scratch();
    let numbers = String::from_iter((0..100_000).map(|number| format!("{number}\n")));
    fs::write(scratch.path().join("a.csv"), format!("n\n{numbers}")).unwrap();
    output(&mut command(&scratch, "convert a.csv a.arrow"));
    for name in ["a.csv", "a.arrow"] {
        let convert = format!("convert {name} {name} --if-exists replace --limit 99999");
        output(&mut command(&scratch, &convert));
        assert_eq!(
            output(&mut command(&scratch, &format!("count {name}"))),
            b"99999\n"
        );
    }
}

/// Ctrl-C goes to all the processes of a console, so the test runs again in one of its own.
#[test]
#[allow(unsafe_code)]
fn ctrl_c_removes_what_was_staged() {
    const CREATE_NO_WINDOW: u32 = 0x0800_0000;
    if std::env::var_os("TAILRACE_TEST_CHILD").is_none() {
        let mut again = Command::new(std::env::current_exe().unwrap());
        again.args([
            "--exact",
            std::thread::current().name().unwrap(),
            "--nocapture",
        ]);
        again
            .env("TAILRACE_TEST_CHILD", "1")
            .creation_flags(CREATE_NO_WINDOW);
        return assert!(String::from_utf8_lossy(&output(&mut again)).contains(" 1 passed;"));
    }
    // SAFETY: with no handler, it only says whether this process and later children ignore Ctrl-C.
    let ignore_ctrl_c =
        |is_ignored: bool| unsafe { SetConsoleCtrlHandler(None, is_ignored.into()) };
    ignore_ctrl_c(false);
    let scratch = scratch();
    let stream = output(&mut command(&scratch, "convert orders.arrow - --to arrows"));
    fs::write(scratch.path().join("out.parquet"), "old").unwrap();
    let files = || fs::read_dir(&scratch).unwrap().count();
    let mut convert = command(&scratch, "convert - out.parquet");
    let mut child = convert.stdin(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(&stream[..stream.len() - 8]).unwrap();
    let started = Instant::now();
    while files() < 3 {
        assert!(
            started.elapsed() < Duration::from_secs(60),
            "nothing was staged"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
    ignore_ctrl_c(true);
    // SAFETY: it takes only numbers.
    assert_ne!(unsafe { GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0) }, 0);
    assert_eq!(child.wait().unwrap().code(), Some(STATUS_CONTROL_C_EXIT));
    assert_eq!(
        fs::read(scratch.path().join("out.parquet")).unwrap(),
        b"old"
    );
    assert_eq!(files(), 2);
}
