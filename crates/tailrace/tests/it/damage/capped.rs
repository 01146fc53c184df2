//! Reads files in a child process, so that an abort, a huge allocation or a hang can be reported.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use tailrace::blocking::{Reader, inspect};
use tailrace::{ErrorKind, ReadOptions, Result, Source};

use crate::support::process::this_test_again;

const MAX_KIB: usize = 2 << 20;
const MAX_TIME: Duration = Duration::from_secs(5);
const CHILD_VARIABLE: &str = "TAILRACE_DAMAGE_CHILD";
/// Tells answers from what the test harness prints.
const MARK: &str = "answer: ";

/// The ways in which a file is read. Only the last may give less than the file has.
pub(super) const WAYS: [&str; 5] = ["plain", "views", "pipe", "inspect", "salvage"];

#[derive(Debug, PartialEq)]
pub(super) enum Outcome {
    Whole,
    Refused,
    Fault(String),
}

pub(super) struct CappedReader {
    child: Child,
    answers: Receiver<String>,
}

impl CappedReader {
    /// Runs the calling test again in a child, where it must call [`serve_if_child`].
    pub(super) fn start() -> Self {
        let test = this_test_again();
        let mut capped = Command::new("sh");
        capped
            .args(["-c", &format!("ulimit -d {MAX_KIB} && exec \"$@\""), "sh"])
            .arg(test.get_program())
            .args(test.get_args());
        // Elsewhere that limit does not cover the heap, and an emulator's own memory would count.
        let can_cap =
            cfg!(target_os = "linux") && std::env::var_os("TAILRACE_TEST_RUNNER").is_none();
        let mut child = if can_cap { capped } else { test }
            .env(CHILD_VARIABLE, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (sender, answers) = channel();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        std::thread::spawn(move || {
            let lines = lines.map_while(std::io::Result::ok);
            let mut answers = lines.filter_map(|line| Some(line.split_once(MARK)?.1.to_owned()));
            answers.try_for_each(|answer| sender.send(answer))
        });
        assert_eq!(answers.recv().unwrap(), "ready");
        Self { child, answers }
    }

    /// After a fault, start another.
    pub(super) fn read(&mut self, path: &Path, way: &str) -> Outcome {
        let requests = self.child.stdin.as_mut().unwrap();
        writeln!(requests, "{way} {}", path.display()).unwrap();
        match self.answers.recv_timeout(MAX_TIME).as_deref() {
            Ok("whole") => Outcome::Whole,
            Ok("refused") => Outcome::Refused,
            Ok(fault) => Outcome::Fault(fault.to_owned()),
            Err(RecvTimeoutError::Timeout) => Outcome::Fault("it hangs".to_owned()),
            Err(_) => Outcome::Fault(format!("it dies: {}", self.child.wait().unwrap())),
        }
    }
}

impl Drop for CappedReader {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

/// In the child, answers requests and never returns.
pub(super) fn serve_if_child() {
    if std::env::var_os(CHILD_VARIABLE).is_none() {
        return;
    }
    println!("{MARK}ready");
    for request in std::io::stdin().lines() {
        let request = request.unwrap();
        let (way, path) = request.split_once(' ').unwrap();
        match read(Path::new(path), way) {
            Ok(()) => println!("{MARK}whole"),
            Err(error) if error.kind() == ErrorKind::Panic => println!("{MARK}{error}"),
            Err(_) => println!("{MARK}refused"),
        }
    }
    std::process::exit(0);
}

fn read(path: &Path, way: &str) -> Result<()> {
    // Each thread's stack counts against the cap.
    let options = ReadOptions::new().threads(2);
    let options = options.views(way == "views").salvage(way == "salvage");
    let source = match way {
        "inspect" => return inspect(path, options).map(drop),
        "pipe" => Source::blocking_reader(std::fs::File::open(path)?),
        _ => path.into(),
    };
    let reader = Reader::open(source, options)?;
    let schema = reader.schema();
    for batch in reader {
        let batch = batch?;
        assert_eq!(batch.schema(), schema);
        for column in batch.columns() {
            column.to_data().validate_full().unwrap();
        }
    }
    Ok(())
}
