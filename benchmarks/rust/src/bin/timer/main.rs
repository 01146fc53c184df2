//! Times tailrace and arrow-rs in one process, with one allocator.

mod arrow_rs;
mod codecs;
mod library;
mod ours;
mod serve;
mod shapes;
mod task;

use std::path::Path;
use std::time::Instant;

use library::Library;
use task::{Job, TABLES, Task};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const USAGE: &str = "\
usage: timer DATA TASK[,TASK...] TABLE[,TABLE...]|all [RUNS [tailrace|arrow-rs]]
       timer shapes SCALE RUNS [SHAPE...]
       timer codec snappy|lz4 FILE BLOCK_BYTES RUNS
       timer serve

TASK is parquet|avro|ipc, read|write and a codec, joined by dashes (parquet-write-zstd),
or parquet-read-views, or convert.";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["serve"] => serve::run(),
        ["codec", codec, file, block_bytes, runs] => {
            codecs::run(codec, file, block_bytes.parse()?, runs.parse()?)
        }
        ["shapes", scale, runs, ref names @ ..] => {
            shapes::run(scale.parse()?, runs.parse()?, names)
        }
        [data, tasks, tables] => compare(data, tasks, tables, 3, &Library::ALL),
        [data, tasks, tables, runs] => compare(data, tasks, tables, runs.parse()?, &Library::ALL),
        [data, tasks, tables, runs, only] => {
            compare(data, tasks, tables, runs.parse()?, &[only.parse()?])
        }
        _ => {
            eprintln!("{USAGE}");
            std::process::exit(2)
        }
    }
}

/// Prints the best of `runs` interleaved runs for each task and table.
fn compare(
    data: &str,
    tasks: &str,
    tables: &str,
    runs: usize,
    libraries: &[Library],
) -> Result<()> {
    let directory = scratch()?;
    let out = directory.path().join("out");
    let tables = if tables == "all" {
        TABLES.to_vec()
    } else {
        tables.split(',').collect()
    };
    for name in tasks.split(',') {
        let task: Task = name.parse()?;
        for table in &tables {
            let job = Job::prepare(task, &Path::new(data).join(table))?;
            let mut best = vec![(f64::INFINITY, 0); libraries.len()];
            for _ in 0..runs {
                for (&library, best) in libraries.iter().zip(&mut best) {
                    let seconds = time(|| job.run(library, &out))?;
                    *best = (
                        best.0.min(seconds),
                        out.metadata().map_or(0, |file| file.len()),
                    );
                    if task.writes() {
                        std::fs::remove_file(&out)?;
                    }
                }
            }
            print!("{name} {table:10}");
            for (library, &(seconds, size)) in libraries.iter().zip(&best) {
                print!("  {library} {:7.1} ms", seconds * 1e3);
                if task.writes() {
                    print!(" {:6.1} MB", size as f64 / 1e6);
                }
            }
            match best[..] {
                [ours, theirs] => println!("  {:.2}x", theirs.0 / ours.0),
                _ => println!(),
            }
        }
    }
    Ok(())
}

/// The seconds that `work` takes, including the freeing of its result.
fn time<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    drop(std::hint::black_box(work()?));
    Ok(start.elapsed().as_secs_f64())
}

/// A directory in memory-backed storage, so that no disk is timed.
fn scratch() -> Result<tempfile::TempDir> {
    Ok(tempfile::tempdir_in("/dev/shm")?)
}
