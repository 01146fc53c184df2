//! Random schemas, null patterns, slices and options.

use arrow_array::RecordBatch;
use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use bytes::Bytes;
use fastrand::Rng;

use super::{Directory, naive, read_back, read_by_crate, write};
use crate::support::compare::assert_same_rows;
use crate::support::{python_command, random};

fn is_storable(data_type: &DataType) -> bool {
    !matches!(data_type, DataType::Union(..))
}

/// Other readers give some types back in the unit that is stored. `types.rs` covers those.
fn keeps_its_numbers(data_type: &DataType) -> bool {
    use DataType::{Date64, Interval, Time32, Timestamp};
    use IntervalUnit::MonthDayNano;
    is_storable(data_type)
        && !matches!(
            data_type,
            Date64
                | Time32(TimeUnit::Second)
                | Timestamp(TimeUnit::Second, _)
                | Interval(MonthDayNano)
        )
}

fn words(rng: &mut Rng) -> String {
    let choices: [(&str, &[&str]); 9] = [
        (
            "compression",
            &["none", "snappy", "zstd:1", "lz4", "gzip:1"],
        ),
        (
            "encoding",
            &[
                "plain",
                "dictionary",
                "delta",
                "delta-length",
                "byte-stream-split",
            ],
        ),
        ("page-version", &["v2"]),
        ("page-rows", &["1", "7", "64", "100"]),
        ("page-size", &["50", "1000"]),
        ("row-group-rows", &["90", "200"]),
        ("row-group-bytes", &["20000"]),
        ("dictionary-size", &["30", "400"]),
        ("drop-unused-values", &["true"]),
    ];
    let chosen = choices.iter().filter_map(|(key, values)| {
        let value = values[rng.usize(..values.len())];
        (rng.u8(..5) < 2).then(|| format!("{key}={value} "))
    });
    chosen.collect()
}

fn case(seed: u64, allow: random::Allow) -> (Vec<RecordBatch>, Bytes) {
    let mut rng = Rng::with_seed(seed);
    let schema = random::schema(&mut rng, allow);
    let batches = random::batches(&mut rng, &schema, 150);
    let words = words(&mut rng);
    let types: Vec<_> = schema
        .fields()
        .iter()
        .map(|field| field.data_type().to_string())
        .collect();
    println!("seed {seed}: {words}{types:?}");
    let file = write(&batches, &words);
    (batches, file)
}

#[test]
fn tailrace_reads_what_it_wrote() {
    for seed in 0..150 {
        let (batches, file) = case(seed, &is_storable);
        assert_same_rows(&batches, &read_back(&file));
    }
}

#[test]
fn the_parquet_crate_reads_the_same_rows() {
    for seed in 1000..1200 {
        let (batches, file) = case(seed, &keeps_its_numbers);
        assert_same_rows(&batches, &read_by_crate(&file));
    }
}

#[test]
fn statistics_and_page_indexes_match_naive_bounds() {
    for seed in 2000..2200 {
        naive::check_statistics(&case(seed, &is_storable).1);
    }
}

#[test]
fn pyarrow_reads_the_same_rows() {
    // pyarrow gives an interval as its twelve bytes.
    let allow = |data_type: &DataType| {
        keeps_its_numbers(data_type) && !matches!(data_type, DataType::Interval(_))
    };
    let directory = Directory::new();
    let cases: Vec<_> = (3000..3200)
        .map(|seed| (seed.to_string(), case(seed, &allow)))
        .collect();
    cases
        .iter()
        .for_each(|(name, (_, file))| drop(directory.add(name, file)));
    directory.read_with(python_command("parquet_to_ipc.py"), &["pyarrow"]);
    let mut errors = Vec::new();
    let mut unread = 0;
    for (name, (batches, _)) in cases {
        println!("comparing seed {name}");
        match directory.result(&name, "pyarrow") {
            Ok(read) => assert_same_rows(&batches, &read),
            // A fixed-size list that is required under a null struct fails in pyarrow's own files too.
            Err(error) if error.contains("Expected all lists to be of size") => unread += 1,
            Err(error) => errors.push((name, error)),
        }
    }
    assert!(
        errors.is_empty() && unread < 5,
        "{unread} unread; {errors:#?}"
    );
}
