//! The sweep itself.

use std::path::Path;

use fastrand::Rng;
use tailrace::Format;

use super::alter::{altered, cut};
use super::capped::{CappedReader, Outcome, WAYS, serve_if_child};
use super::originals::{foreign, written};

/// After so many, more would only repeat them.
const MAX_FAULTS: usize = 25;

fn variable(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |number| number.parse().unwrap())
}

fn sweep(format: Format, test: &str) {
    serve_if_child();
    let test = format!("damage::sweep::{test}");
    let (cases, seed) = (
        variable("TAILRACE_DAMAGE_CASES", 250),
        variable("TAILRACE_DAMAGE_SEED", 0),
    );
    let rng = &mut Rng::with_seed(seed as u64);
    let (ours, theirs) = (
        written(format, (cases / 25).clamp(1, 400), rng),
        foreign(format),
    );
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("case");
    let mut reader = CappedReader::start(&test);
    let (mut whole, mut refused, mut faults) = (0, 0, Vec::new());

    for case in 0..cases {
        let files = if rng.u8(..4) == 0 && !theirs.is_empty() {
            &theirs
        } else {
            &ours
        };
        let original = rng.choice(files).unwrap();
        let way = rng.choice(WAYS).unwrap();
        // Parquet cannot be salvaged.
        let way = if format == Format::Parquet && way == "salvage" {
            "plain"
        } else {
            way
        };
        let (file, may_be_whole) = if rng.u8(..4) == 0 {
            let (start, may_be_whole) = cut(format, original, rng);
            (start.to_vec(), may_be_whole || way == "salvage")
        } else {
            (altered(original, rng), true)
        };
        std::fs::write(&path, &file).unwrap();
        let fault = match reader.read(&path, way) {
            Outcome::Whole if may_be_whole => {
                whole += 1;
                continue;
            }
            Outcome::Refused => {
                refused += 1;
                continue;
            }
            Outcome::Whole => "it was cut, and passes as whole".to_owned(),
            Outcome::Fault(fault) => fault,
        };
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{format}-{seed}-{case}"));
        std::fs::write(&kept, file).unwrap();
        faults.push(format!("{} ({way}): {fault}", kept.display()));
        if faults.len() == MAX_FAULTS {
            break;
        }
        reader = CappedReader::start(&test);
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
    sweep(Format::Parquet, "parquet");
}

#[test]
fn avro() {
    sweep(Format::Avro, "avro");
}

#[test]
fn ipc_file() {
    sweep(Format::IpcFile, "ipc_file");
}

#[test]
fn ipc_stream() {
    sweep(Format::IpcStream, "ipc_stream");
}
