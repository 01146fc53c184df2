//! The sweep itself.

use std::path::Path;

use bytes::Bytes;
use fastrand::Rng;
use tailrace::{Format, ReadOptions};

use super::alter::{altered, altered_within, cut};
use super::capped::{CappedReader, Outcome, WAYS, serve_if_child};
use super::checksums::protected_ranges;
use super::originals::{foreign, written, written_with_checksums};
use crate::support::compare::cell;
use crate::support::read;

/// After so many, more would only repeat them.
const MAX_FAULTS: usize = 25;

fn variable(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |number| number.parse().unwrap())
}

/// What a damaged file may do instead of failing.
enum Allowed<'a> {
    Nothing,
    AnyRows,
    /// The damage is under a checksum, so it must not show in the rows of this original.
    RowsOf(&'a Bytes),
}

struct Case<'a> {
    file: Vec<u8>,
    way: &'static str,
    allowed: Allowed<'a>,
}

fn anywhere(format: Format, original: &[u8], rng: &mut Rng) -> Case<'static> {
    let way = match rng.choice(WAYS).unwrap() {
        // Parquet cannot be salvaged.
        "salvage" if format == Format::Parquet => "plain",
        way => way,
    };
    let (file, allowed) = if rng.u8(..4) == 0 {
        match cut(format, original, rng) {
            (start, false) if way != "salvage" => (start.to_vec(), Allowed::Nothing),
            (start, _) => (start.to_vec(), Allowed::AnyRows),
        }
    } else {
        (altered(original, rng), Allowed::AnyRows)
    };
    Case { file, way, allowed }
}

fn under_a_checksum<'a>(format: Format, original: &'a Bytes, rng: &mut Rng) -> Case<'a> {
    let range = rng.choice(protected_ranges(format, original)).unwrap();
    Case {
        file: altered_within(original, range, rng),
        way: rng.choice(["plain", "views", "pipe"]).unwrap(),
        allowed: Allowed::RowsOf(original),
    }
}

/// Every value as text, row by row, unless the file does not read.
fn cells(file: &[u8]) -> Option<Vec<String>> {
    let (_, batches) = read(file.to_vec(), ReadOptions::new()).ok()?;
    let mut cells = Vec::new();
    for batch in batches {
        for row in 0..batch.num_rows() {
            cells.extend(batch.columns().iter().map(|column| cell(column, row)));
        }
    }
    Some(cells)
}

impl Case<'_> {
    /// What is wrong with reading this file without an error.
    fn fault_if_read(&self) -> Option<&'static str> {
        match self.allowed {
            Allowed::Nothing => Some("it was cut, and passes as whole"),
            Allowed::RowsOf(original) if cells(&self.file) != cells(original) => {
                Some("its values changed under a checksum")
            }
            _ => None,
        }
    }
}

fn sweep(format: Format) {
    serve_if_child();
    let count = variable("TAILRACE_DAMAGE_CASES", 250);
    let seed = variable("TAILRACE_DAMAGE_SEED", 0);
    let rng = &mut Rng::with_seed(seed as u64);
    let ours = written(format, (count / 25).clamp(1, 400), rng);
    let theirs = foreign(format);
    let has_checksums = matches!(format, Format::Parquet | Format::Avro);
    let checksummed =
        has_checksums.then(|| written_with_checksums(format, (count / 50).clamp(1, 200), rng));
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("case");
    let mut reader = CappedReader::start();
    let mut whole = 0;
    let mut refused = 0;
    let mut faults = Vec::new();

    for number in 0..count {
        let case = if let Some(files) = checksummed.as_ref().filter(|_| number % 5 == 4) {
            under_a_checksum(format, rng.choice(files).unwrap(), rng)
        } else if rng.u8(..4) == 0 && !theirs.is_empty() {
            anywhere(format, rng.choice(&theirs).unwrap(), rng)
        } else {
            anywhere(format, rng.choice(&ours).unwrap(), rng)
        };
        std::fs::write(&path, &case.file).unwrap();
        let fault = match reader.read(&path, case.way) {
            Outcome::Whole => {
                whole += 1;
                case.fault_if_read().map(str::to_owned)
            }
            Outcome::Refused => {
                refused += 1;
                None
            }
            Outcome::Fault(fault) => Some(fault),
        };
        let Some(fault) = fault else { continue };
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{format}-{seed}-{number}"));
        std::fs::write(&kept, case.file).unwrap();
        faults.push(format!("{} ({}): {fault}", kept.display(), case.way));
        if faults.len() == MAX_FAULTS {
            break;
        }
        reader = CappedReader::start();
    }
    println!(
        "{format}: {whole} read, {refused} refused, {} faults",
        faults.len()
    );
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(
        whole > 0 && refused > 0,
        "the damage is too heavy or too light to tell anything"
    );
}

#[test]
fn parquet() {
    sweep(Format::Parquet);
}

#[test]
fn avro() {
    sweep(Format::Avro);
}

#[test]
fn ipc_file() {
    sweep(Format::IpcFile);
}

#[test]
fn ipc_stream() {
    sweep(Format::IpcStream);
}
