//! Runs a test again in a child process, for what a whole process shares.

use std::process::Command;

const CHILD_VARIABLE: &str = "TAILRACE_TEST_CHILD";

/// Whether this process was started by [`this_test_again`].
pub fn is_child() -> bool {
    std::env::var_os(CHILD_VARIABLE).is_some()
}

/// The command that runs only the calling test. Call it on the test's own thread, which the test
/// harness names after the test.
pub fn this_test_again() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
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
