//! A scratch directory in which shell commands find the program.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tailrace::WriteOptions;
use tailrace::arrow_array::{ArrayRef, Int64Array, RecordBatch};
use tailrace::blocking::Writer;

pub const ENDINGS: [&str; 4] = ["parquet", "avro", "arrow", "arrows"];

/// `TAILRACE_TEST_PROGRAM` may give a script called `tailrace`, which runs it in an emulator.
pub fn program() -> PathBuf {
    let script = std::env::var_os("TAILRACE_TEST_PROGRAM");
    script.map_or(env!("CARGO_BIN_EXE_tailrace").into(), PathBuf::from)
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// It starts with `orders.arrow`, the sample of 500 rows.
pub struct Scratch(tempfile::TempDir);

pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    pub fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        fs::copy(
            repository().join("samples/orders.arrow"),
            scratch.path("orders.arrow"),
        )
        .unwrap();
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn write_batches(&self, name: &str, batches: &[RecordBatch]) {
        let mut writer =
            Writer::create(self.path(name), batches[0].schema(), WriteOptions::new()).unwrap();
        for batch in batches {
            writer.write(batch.clone()).unwrap();
        }
        writer.finish().unwrap();
    }

    /// Writes `count` batches of `rows` numbers that do not compress.
    pub fn write_noise(&self, name: &str, count: usize, rows: usize) {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut noise = || Int64Array::from_iter_values((0..rows).map(|_| rng.i64(..)));
        let batches: Vec<_> = (0..count)
            .map(|_| batch([("noise", Arc::new(noise()))]))
            .collect();
        self.write_batches(name, &batches);
    }

    /// Everything in the directory, hidden files included, in order.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries
            .map(|it| it.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// Starts the program itself, with pipes for its three streams.
    pub fn spawn(&self, args: &str) -> Child {
        // Under `nohup` or `&` it would inherit ignored signals, and rightly keep ignoring them.
        let mut command = Command::new("env");
        command.arg("--default-signal").arg(program());
        command.args(args.split(' ')).current_dir(self.0.path());
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command.spawn().unwrap()
    }

    /// Runs a script, which stops at the first command that fails, in a pipeline or not.
    pub fn run(&self, script: &str) -> Ran {
        let program = program();
        let programs = program.parent().unwrap().display();
        let output = Command::new("bash")
            .args(["-e", "-o", "pipefail", "-c", script])
            .env(
                "PATH",
                format!("{programs}:{}", std::env::var("PATH").unwrap()),
            )
            .env("HOME", self.0.path())
            .env("NO_COLOR", "1")
            .current_dir(self.0.path())
            .output()
            .unwrap();
        Ran {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// The output of a script that must succeed and say nothing on standard error.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        let ran = self.run(script);
        assert_eq!((ran.status, ran.stderr.as_str()), (Some(0), ""), "{script}");
        ran.stdout
    }

    #[track_caller]
    pub fn json(&self, script: &str) -> serde_json::Value {
        serde_json::from_str(&self.ok(script)).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, script: &str, status: i32, message: &str) -> Ran {
        let ran = self.run(script);
        assert!(
            ran.stderr.contains(message),
            "{script} said: {}",
            ran.stderr
        );
        assert_eq!(ran.status, Some(status), "{script} said: {}", ran.stderr);
        ran
    }

    /// Runs one command in a terminal that is `width` columns wide. Both outputs come as `stdout`.
    pub fn in_terminal(&self, width: usize, command: &str) -> Ran {
        self.write(
            ".command",
            format!("rm .command; stty cols {width} rows 24; {command}"),
        );
        let mut ran = self.run("TERM=xterm script -qec 'bash .command' /dev/null");
        ran.stdout = ran.stdout.replace("\r\n", "\n");
        ran
    }
}

pub fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(
            started.elapsed() < Duration::from_secs(60),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn signal(child: &Child, name: &str) {
    let kill = format!("kill -{name} {}", child.id());
    assert!(
        Command::new("sh")
            .args(["-c", &kill])
            .status()
            .unwrap()
            .success()
    );
}
