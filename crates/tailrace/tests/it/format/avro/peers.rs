//! Against fastavro and arrow-avro, in both directions.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, TimeUnit};
use tailrace::avro::AvroSchema;
use tailrace::{Codec, Compression, ErrorKind, Format, ReadOptions, WriteOptions};

use super::handmade::{assert_fails, schema_of, show};
use super::plain::assert_fastavro_reads;
use crate::support::compare::assert_same_rows;
use crate::support::{corpus, python, random, read, write};

const CODECS: &[Codec] = &[
    Codec::None,
    Codec::Snappy,
    Codec::Gzip,
    Codec::Zstd,
    #[cfg(feature = "bzip2")]
    Codec::Bzip2,
    #[cfg(feature = "xz")]
    Codec::Xz,
];

/// The corpus's Avro files that have this oracle. Panics unless there are `count`.
fn corpus_files(oracle: &str, count: usize) -> Vec<PathBuf> {
    let mut files = corpus("avro");
    files.retain(|file| file.oracle == oracle);
    assert_eq!(files.len(), count, "Avro files with the oracle {oracle}");
    files.into_iter().map(|entry| entry.path).collect()
}

#[test]
#[cfg(all(feature = "bzip2", feature = "xz"))]
fn the_corpus_reads_with_the_values_of_fastavro() {
    let files = corpus_files("fastavro", 50);
    let files: Vec<_> = files
        .into_iter()
        .map(|path| (path.clone(), read(path, ReadOptions::new()).unwrap().1))
        .collect();
    assert_fastavro_reads(&files);
}

#[test]
fn the_corpus_files_that_fastavro_refuses_read_or_say_why_not() {
    for path in corpus_files("none", 3) {
        let result = read(path.clone(), ReadOptions::new());
        match path.file_name().unwrap().to_str().unwrap() {
            "syncInMeta.avro" => {
                // fastavro stumbles only on the bytes of one header value, so it gets a copy without them.
                let mut bytes = std::fs::read(&path).unwrap();
                let value = bytes
                    .windows(9)
                    .position(|window| window == b"avro.sync")
                    .unwrap()
                    + 10;
                bytes[value..value + 16].fill(b'x');
                let copy = tempfile::NamedTempFile::new().unwrap();
                std::fs::write(&copy, bytes).unwrap();
                assert_fastavro_reads(&[(copy.path().into(), result.unwrap().1)]);
            }
            "test.avro12" => _ = assert_fails(result, ErrorKind::Unsupported, "Avro 1.2"),
            _ => {
                assert_fails(
                    result,
                    ErrorKind::Truncated,
                    "1 byte follows the last block",
                );
                assert_eq!(
                    show(&read(path, ReadOptions::new().salvage(true)).unwrap().1).len(),
                    10
                );
            }
        }
    }
}

/// Ours may say more in its metadata, and calls a column of nulls nullable.
fn assert_follows(ours: &Field, theirs: &Field) {
    assert_eq!(ours.name(), theirs.name());
    assert!(ours.is_nullable() == theirs.is_nullable() || ours.data_type().is_null());
    for key in ["avro.name", "avro.enum.symbols", "logicalType"] {
        assert!(theirs.metadata().get(key).is_none_or(|value| {
            ours.metadata()
                .get(key)
                .is_some_and(|ours| value.ends_with(ours))
        }));
    }
    match (ours.data_type(), theirs.data_type()) {
        (DataType::Struct(a), DataType::Struct(b)) => {
            a.iter().zip(b).for_each(|(a, b)| assert_follows(a, b))
        }
        (DataType::List(a), DataType::List(b)) | (DataType::Map(a, _), DataType::Map(b, _)) => {
            assert_follows(a, b)
        }
        (DataType::Union(a, _), DataType::Union(b, _)) => a
            .iter()
            .zip(b.iter())
            .for_each(|(a, b)| assert_follows(a.1, b.1)),
        (a, b) => assert_eq!(a, b),
    }
}

#[test]
#[cfg(all(feature = "bzip2", feature = "xz"))]
fn the_corpus_has_the_types_that_arrow_avro_gives() {
    let mut compared = 0;
    for path in corpus_files("fastavro", 50) {
        let Ok(theirs) = arrow_avro::reader::ReaderBuilder::new()
            .build(BufReader::new(File::open(&path).unwrap()))
        else {
            assert!(!path.to_str().unwrap().contains("arrow-testing"));
            continue;
        };
        let (ours, _) = read(path, ReadOptions::new()).unwrap();
        assert_eq!(ours.fields().len(), theirs.schema().fields().len());
        ours.fields()
            .iter()
            .zip(theirs.schema().fields())
            .for_each(|(a, b)| assert_follows(a, b));
        compared += 1;
    }
    // At least the files from arrow-testing.
    assert!(compared >= 31, "arrow-avro read only {compared} files");
}

#[test]
#[cfg(all(feature = "bzip2", feature = "xz"))]
fn random_files_of_fastavro_read_resolve_and_write_back() {
    const CASES: usize = 90;
    let directory = tempfile::tempdir().unwrap();
    python(
        "avro_peer.py",
        [
            "generate",
            directory.path().to_str().unwrap(),
            "1",
            &CASES.to_string(),
        ],
    );
    let fingerprint = |file: &[u8]| {
        schema_of(file)
            .to_string()
            .parse::<AvroSchema>()
            .unwrap()
            .fingerprint()
    };
    let mut files = Vec::new();
    for case in 0..CASES {
        let path = |extension| directory.path().join(format!("{case}{extension}"));
        let options = ReadOptions::new()
            .views(case % 2 == 0)
            .batch_rows([7, 1000, 1000][case % 3]);
        let (schema, batches) = read(path(".avro"), options.clone()).unwrap();
        let copy = write(Format::Avro, &schema, &batches, WriteOptions::new()).unwrap();
        assert_eq!(
            fingerprint(&copy),
            fingerprint(&std::fs::read(path(".avro")).unwrap()),
            "case {case}"
        );
        std::fs::write(path("-copy.avro"), copy).unwrap();

        let last = schema.fields().len() - 1;
        let (_, chosen) = read(
            path(".avro"),
            options.clone().columns([schema.field(last).name()]),
        )
        .unwrap();
        assert_same_rows(
            &chosen,
            &batches
                .iter()
                .map(|batch| batch.project(&[last]).unwrap())
                .collect::<Vec<_>>(),
        );

        let wanted = std::fs::read_to_string(path("-evolved.avro.avsc")).unwrap();
        let (_, evolved) = read(
            path(".avro"),
            options.set("avro.reader-schema", &wanted).unwrap(),
        )
        .unwrap();
        files.extend([
            (path(".avro"), batches.clone()),
            (path("-copy.avro"), batches),
            (path("-evolved.avro"), evolved),
        ]);
    }
    assert_fastavro_reads(&files);
}

#[test]
fn random_batches_of_every_type_are_written_as_fastavro_reads_them() {
    let directory = tempfile::tempdir().unwrap();
    // Random values of these two have no form in Avro.
    let allow = |data_type: &DataType| {
        !matches!(
            data_type,
            DataType::UInt64 | DataType::Time64(TimeUnit::Nanosecond)
        )
    };
    let mut files = Vec::new();
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let schema = random::schema(&mut rng, &allow);
        let batches = random::batches(&mut rng, &schema, 20);
        let options = WriteOptions::new().compression(CODECS[seed as usize % CODECS.len()]);
        let file = match write(
            Format::Avro,
            &schema,
            &batches,
            options.set("avro.block-size", "2000").unwrap(),
        ) {
            Err(error)
                if error.kind() == ErrorKind::Unsupported
                    && error.to_string().contains("union") =>
            {
                continue;
            }
            other => other.unwrap(),
        };
        let path = directory.path().join(format!("{seed}.avro"));
        std::fs::write(&path, &file).unwrap();
        files.extend([
            (path.clone(), batches),
            (path, read(file, ReadOptions::new()).unwrap().1),
        ]);
    }
    assert!(files.len() > 350);
    assert_fastavro_reads(&files);
}

#[test]
fn random_batches_pass_to_and_from_arrow_avro() {
    use DataType::*;
    let allow = |data_type: &DataType| match data_type {
        Map(entries, _) => {
            matches!(entries.data_type(), Struct(pair) if *pair[0].data_type() == Utf8)
        }
        Timestamp(unit, _) => *unit != TimeUnit::Second,
        _ => matches!(
            data_type,
            Boolean
                | Int32
                | Int64
                | Float32
                | Float64
                | Utf8
                | Binary
                | Date32
                | Decimal128(..)
                | List(_)
                | Struct(_)
        ),
    };
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let schema = random::schema(&mut rng, &allow);
        let batches = random::batches(&mut rng, &schema, 40);
        let level = Compression::with_level(Codec::Zstd, 9).unwrap();
        let ours = write(
            Format::Avro,
            &schema,
            &batches,
            WriteOptions::new().compression(level),
        )
        .unwrap();
        let reader = arrow_avro::reader::ReaderBuilder::new()
            .build(&ours[..])
            .unwrap();
        let read_by_them: Vec<RecordBatch> = reader.map(Result::unwrap).collect();
        assert_same_rows(&read_by_them, &batches);

        // arrow-avro writes wrong values for a sliced map, so it gets the batches that it read.
        let schema = read_by_them.first().map_or(schema, RecordBatch::schema);
        let mut writer =
            arrow_avro::writer::AvroWriter::new(Vec::new(), schema.as_ref().clone()).unwrap();
        read_by_them
            .iter()
            .for_each(|batch| writer.write(batch).unwrap());
        writer.finish().unwrap();
        assert_same_rows(
            &read(writer.into_inner(), ReadOptions::new()).unwrap().1,
            &batches,
        );
    }
}
