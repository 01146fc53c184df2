//! Runs a test again in a child process, for what a whole process shares: its environment, its
//! heap and its threads.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

const CHILD_VARIABLE: &str = "TAILRACE_TEST_CHILD";

/// Whether this process was started by [`this_test_again`].
pub fn is_child() -> bool {
    std::env::var_os(CHILD_VARIABLE).is_some()
}

/// The command for this very program. `TAILRACE_TEST_RUNNER` gives the emulator that it needs, if any.
pub fn this_program() -> Command {
    let runner = std::env::var("TAILRACE_TEST_RUNNER").unwrap_or_default();
    let mut words = Vec::from_iter(runner.split_whitespace().map(PathBuf::from));
    words.push(std::env::current_exe().unwrap());
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// The command that runs only the calling test. Call it on the test's own thread, which the test
/// harness names after the test.
pub fn this_test_again() -> Command {
    let mut command = this_program();
    command.arg(std::thread::current().name().unwrap());
    command
        .args(["--exact", "--nocapture"])
        .env(CHILD_VARIABLE, "1");
    command
}

/// Runs a command from [`this_test_again`] and returns its standard output. Panics unless the test
/// ran and passed.
pub fn assert_passes(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && stdout.contains(" 1 passed;"),
        "the child process failed ({}):\n{stdout}\n{stderr}",
        output.status
    );
    stdout.into_owned()
}

/// Proof that no other test runs in this process.
pub struct Isolated(());

/// Gives the calling test a process of its own. The child gets `Some`, and goes on with the test.
/// The parent gets `None` once the child has passed, and should return.
pub fn isolate() -> Option<Isolated> {
    if is_child() {
        return Some(Isolated(()));
    }
    print!("{}", assert_passes(&mut this_test_again()));
    None
}

impl Isolated {
    /// Returns once every other thread is blocked, so that nothing more happens until the test acts.
    ///
    /// A thread that only waits for a core is not blocked, so a slow Linux machine cannot end this early.
    pub fn wait_until_idle(&self) {
        // Only Linux tells what each thread is doing. Elsewhere the heap has to be still for a while.
        if !cfg!(target_os = "linux") {
            loop {
                let before = super::memory::changes();
                std::thread::sleep(Duration::from_secs(1));
                if super::memory::changes() == before {
                    return;
                }
            }
        }
        let deadline = Instant::now() + Duration::from_secs(120);
        let mut before = None;
        loop {
            // One pass could miss work that moves between threads. Two equal passes cannot.
            let now = blocked_threads();
            if now.is_some() && now == before {
                return;
            }
            before = now;
            assert!(Instant::now() < deadline, "the threads never came to rest");
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// The id and the context switches of each other thread, or `None` unless all are asleep.
/// See `proc_pid_status(5)`.
fn blocked_threads() -> Option<Vec<String>> {
    let caller = fs::read_link("/proc/thread-self").unwrap();
    let mut threads = Vec::new();
    for thread in fs::read_dir("/proc/self/task").unwrap() {
        let directory = thread.ok()?.path();
        if directory.file_name() == caller.file_name() {
            continue;
        }
        let status = fs::read_to_string(directory.join("status")).ok()?;
        if !status.contains("State:\tS") {
            return None;
        }
        let is_kept = |line: &&str| line.starts_with("Pid:") || line.contains("ctxt_switches");
        threads.push(status.lines().filter(is_kept).collect());
    }
    Some(threads)
}

#[cfg(target_os = "linux")]
#[test]
fn work_that_passes_between_threads_is_not_idle() {
    let Some(process) = isolate() else { return };
    let (sender, receiver) = std::sync::mpsc::sync_channel(0);
    let (done, is_done) = std::sync::mpsc::channel();
    std::thread::spawn(move || (0..20_000).try_for_each(|step| sender.send(step)));
    std::thread::spawn(move || done.send(receiver.iter().count()));
    process.wait_until_idle();
    assert_eq!(is_done.try_recv(), Ok(20_000));
}
