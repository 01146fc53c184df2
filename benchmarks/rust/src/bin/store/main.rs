//! Times reading and writing behind a slow store, and measures memory behind a slower one.
//!
//! ```text
//! store speed TABLE.arrow SCRATCH_DIRECTORY [RUNS [FORMAT]]
//! store memory TABLE.arrow TAILRACE_PROGRAM
//! ```

mod arrow_rs;
mod server;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use arrow_array::RecordBatch;
use server::Server;
use tailrace::blocking::{Reader, Writer, inspect};
use tailrace::{Format, ReadOptions, WriteOptions};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const FORMATS: [Format; 4] = [
    Format::Parquet,
    Format::Avro,
    Format::IpcFile,
    Format::IpcStream,
];
const SPEED_BYTES: u64 = 1_000_000_000;
const MEMORY_BYTES: u64 = 2_500_000_000;

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["speed", table, scratch, rest @ ..] => {
            let runs: usize = rest.first().map_or(Ok(3), |runs| runs.parse())?;
            let only: Option<Format> = rest.get(1).map(|format| format.parse()).transpose()?;
            speed(table, scratch, runs, only)
        }
        ["memory", table, program] => memory(table, program),
        _ => Err("usage: store speed TABLE.arrow SCRATCH [RUNS [FORMAT]] | store memory TABLE.arrow TAILRACE".into()),
    }
}

/// How often `table` must be repeated to come to `bytes`.
fn repeats(table: &str, bytes: u64) -> Result<usize> {
    Ok(bytes.div_ceil(fs::metadata(table)?.len()) as usize)
}

fn speed(table: &str, scratch: &str, runs: usize, only: Option<Format>) -> Result<()> {
    let once: Vec<_> =
        Reader::open(table, ReadOptions::new())?.collect::<std::result::Result<_, _>>()?;
    let batches: Vec<_> = vec![once; repeats(table, SPEED_BYTES)?].concat();
    let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
    let directory = tempfile::tempdir_in(scratch)?;
    let server = Server::start(directory.path().to_owned(), 50e6)?;
    let (mut reading, mut writing) = (ReadOptions::new(), WriteOptions::new());
    for (key, value) in server.options() {
        (reading, writing) = (
            reading.store_option(key, value),
            writing.store_option(key, value),
        );
    }
    let (path, url) = (directory.path().join("table"), "s3://bucket/table");
    let (path, runtime) = (path.to_string_lossy(), tokio::runtime::Runtime::new()?);
    let all_rows = |found: usize| -> Result<()> {
        if found == rows {
            Ok(())
        } else {
            Err("rows are missing".into())
        }
    };
    println!("| Task | File, MB | Local, s | Store, s | arrow-rs on the store, s |");
    println!("| --- | ---: | ---: | ---: | ---: |");
    let mut selections = Vec::new();
    for format in FORMATS
        .into_iter()
        .filter(|name| only.is_none_or(|only| only == *name))
    {
        let write = |to: &str| -> Result<()> {
            let mut writer =
                Writer::create(to, batches[0].schema(), writing.clone().format(format))?;
            batches
                .iter()
                .try_for_each(|batch| writer.write(batch.clone()))?;
            all_rows(writer.finish()?.rows as usize)
        };
        let read = |from: &str| all_rows(count(from, reading.clone())?);
        let their_write = || runtime.block_on(arrow_rs::write(&server, "table", &batches));
        let their_read = || all_rows(runtime.block_on(arrow_rs::read(&server, "table", format))?);
        type Task<'a> = (
            &'a str,
            &'a dyn Fn(&str) -> Result<()>,
            &'a dyn Fn() -> Result<()>,
        );
        let tasks: [Task; 2] = [
            ("write", &write, &their_write),
            ("read", &read, &their_read),
        ];
        for (name, ours, theirs) in tasks {
            let (local, remote) = (best(runs, &|| ours(&path))?, best(runs, &|| ours(url))?);
            let theirs = match (format, name) {
                (Format::Parquet, _) | (Format::Avro, "read") => {
                    format!("{:.2}", best(runs, theirs)?)
                }
                _ => "–".to_owned(),
            };
            let size = fs::metadata(&*path)?.len() / 1_000_000;
            println!("| {format} {name} | {size} | {local:.2} | {remote:.2} | {theirs} |");
        }
        if matches!(format, Format::Parquet | Format::IpcFile) {
            let (names, own) = two_columns(&path, &batches)?;
            server.take_moved();
            all_rows(count(url, reading.clone().columns(&names))?)?;
            let ratio = server.take_moved() as f64 / own as f64;
            selections.push(format!(
                "- Selecting `{}` from {format} fetches {ratio:.3}× their bytes, metadata included.", names.join("` and `")
            ));
        }
    }
    println!("\n{}", selections.join("\n"));
    Ok(())
}

fn count(from: &str, options: ReadOptions) -> Result<usize> {
    Reader::open(from, options)?
        .map(|batch| Ok(batch?.num_rows()))
        .sum()
}

/// The least time in seconds.
fn best(runs: usize, task: &dyn Fn() -> Result<()>) -> Result<f64> {
    (0..runs).try_fold(f64::MAX, |least, _| {
        let start = Instant::now();
        task()?;
        Ok(least.min(start.elapsed().as_secs_f64()))
    })
}

/// The names of two columns that are not neighbours, and their bytes in the file at `path`.
fn two_columns(path: &str, batches: &[RecordBatch]) -> Result<(Vec<String>, u64)> {
    let info = inspect(path, ReadOptions::new())?;
    let (mut names, mut bytes) = (Vec::new(), 0);
    for index in [0, info.schema.fields().len() / 3] {
        names.push(info.schema.field(index).name().clone());
        let in_memory = batches
            .iter()
            .map(|batch| batch.column(index).to_data().get_slice_memory_size());
        bytes += match info.columns.get(index).and_then(|column| column.bytes) {
            Some(stored) => stored,
            None => in_memory.sum::<std::result::Result<usize, _>>()? as u64,
        };
    }
    Ok((names, bytes))
}

fn memory(table: &str, program: &str) -> Result<()> {
    let server = Server::start(Path::new("").into(), 10e6)?;
    println!(
        "| Output | Uploaded, MB | Time, s | Peak resident, MiB |\n| --- | ---: | ---: | ---: |"
    );
    for format in FORMATS {
        let mut command = Command::new(program);
        command
            .arg("convert")
            .args(vec![table; repeats(table, MEMORY_BYTES)?]);
        command.args([
            "s3://bucket/table",
            "--memory",
            "128MiB",
            "--to",
            &format.to_string(),
        ]);
        command.args(
            server
                .options()
                .map(|(key, value)| format!("--set=store.option:{key}={value}")),
        );
        let (start, mut child, mut peak) = (Instant::now(), command.spawn()?, 0);
        while child.try_wait()?.is_none() {
            peak = peak_kib(child.id()).unwrap_or(peak);
            thread::sleep(Duration::from_millis(10));
        }
        if !child.wait()?.success() {
            return Err("the copy failed".into());
        }
        let (uploaded, time) = (
            server.take_moved() / 1_000_000,
            start.elapsed().as_secs_f64(),
        );
        println!("| {format} | {uploaded} | {time:.1} | {} |", peak >> 10);
    }
    Ok(())
}

/// The most memory that a running process has had resident.
fn peak_kib(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status
        .split_once("VmHWM:")?
        .1
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}
