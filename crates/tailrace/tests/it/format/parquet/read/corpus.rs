//! Public files from many writers.

use std::ffi::OsString;

use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::file::metadata::ParquetMetaDataReader;
use tailrace::blocking::inspect;
use tailrace::{ErrorKind, Format, WriteOptions};

use super::*;
use crate::support::{corpus, python, write};

const SPARK: &str = "int96_from_spark.parquet";

#[test]
fn each_file_reads_as_its_oracle_does_and_again_once_rewritten() {
    let files: Vec<_> = corpus("parquet")
        .into_iter()
        .filter(|file| !file.path.ends_with(SPARK))
        .collect();
    let directory = tempfile::tempdir().unwrap();
    let jobs = files
        .iter()
        .flat_map(|file| [OsString::from(&file.oracle), file.path.clone().into()]);
    python(
        "parquet_read.py",
        ["read".into(), directory.path().into()]
            .into_iter()
            .chain(jobs),
    );
    let mut rng = Rng::with_seed(1);
    for (number, file) in files.iter().enumerate() {
        println!("{}", file.path.display());
        let (their_schema, expected) =
            ipc_stream(&directory.path().join(format!("{number}.arrows")));
        let (schema, ours) = read(file.path.as_path(), ReadOptions::new()).unwrap();
        assert_eq!(
            Some(
                inspect(file.path.as_path(), ReadOptions::new())
                    .unwrap()
                    .rows
            ),
            file.rows
        );
        assert_eq!(schema.fields().len(), their_schema.fields().len());
        for (field, theirs) in schema.fields().iter().zip(their_schema.fields()) {
            assert_eq!(field.name(), theirs.name());
            assert!(
                field.data_type().equals_datatype(theirs.data_type()),
                "{field} is not {theirs}"
            );
        }
        assert_reads_as(
            &mut rng,
            &std::fs::read(&file.path).unwrap().into(),
            &expected,
        );

        let rewritten = write(Format::Parquet, &schema, &ours, WriteOptions::new()).unwrap();
        let (schema_again, again) = read(rewritten, ReadOptions::new()).unwrap();
        // The order of each row group is not that of a whole file.
        let mut schema = schema.as_ref().clone();
        schema.metadata.remove("parquet.sorted-by");
        assert_eq!(*schema_again, schema);
        assert_same_rows(&again, &expected);
    }
}

/// `field` without the intended differences from arrow-rs: intervals keep their months, `Null` is
/// always nullable, and annotations are in the metadata.
fn comparable(field: &Field) -> Field {
    let child = |child: &Field| Arc::new(comparable(child));
    let data_type = match field.data_type() {
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| child(field)).collect())
        }
        DataType::List(item) => DataType::List(child(item)),
        DataType::Map(entries, is_sorted) => DataType::Map(child(entries), *is_sorted),
        DataType::Interval(_) => DataType::Interval(IntervalUnit::MonthDayNano),
        other => other.clone(),
    };
    let is_nullable = field.is_nullable() || data_type.is_null();
    let mut field = field
        .clone()
        .with_nullable(is_nullable)
        .with_data_type(data_type);
    field
        .metadata_mut()
        .retain(|key, _| key == "PARQUET:field_id");
    field
}

#[test]
fn each_parquet_schema_converts_as_in_arrow_rs() {
    const HINT_KEY: &[u8] = b"ARROW:schema";
    for file in corpus("parquet")
        .into_iter()
        .filter(|file| !file.path.ends_with(SPARK))
    {
        println!("{}", file.path.display());
        let mut bytes = std::fs::read(&file.path).unwrap();
        let (rest, trailer) = bytes.split_last_chunk_mut::<8>().unwrap();
        let start = rest.len() - u32::from_le_bytes(*trailer.first_chunk().unwrap()) as usize;
        let footer = &mut rest[start..];
        let theirs = ParquetMetaDataReader::decode_schema(footer).unwrap();
        let theirs = parquet_to_arrow_schema(&theirs, None).unwrap();

        // Under another key the stored Arrow schema has no effect.
        if let Some(at) = footer
            .windows(HINT_KEY.len())
            .position(|key| key == HINT_KEY)
        {
            footer[at] = b'_';
        }
        let ours = inspect(Bytes::from(bytes), ReadOptions::new())
            .unwrap()
            .schema;
        let [ours, theirs] = [ours.fields(), theirs.fields()].map(|fields| {
            fields
                .iter()
                .map(|field| comparable(field))
                .collect::<Vec<_>>()
        });
        assert_eq!(ours, theirs);
    }
}

#[test]
fn far_dates_from_spark_are_instants_in_microseconds() {
    let mut files = corpus("parquet").into_iter();
    let file = files.find(|file| file.path.ends_with(SPARK)).unwrap();
    let nanoseconds = ParquetReadOptions::new().int96_unit(TimeUnit::Nanosecond);
    let error = read(file.path.as_path(), ReadOptions::new().parquet(nanoseconds)).unwrap_err();
    assert_eq!(
        (error.kind(), error.column()),
        (ErrorKind::Value, Some("a"))
    );
    assert!(error.to_string().contains("parquet.int96-unit"), "{error}");

    let (schema, ours) = read(file.path.as_path(), ReadOptions::new()).unwrap();
    assert_eq!(
        *schema.field(0).data_type(),
        DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
    );
    let micros = [
        "1704141296123456",
        "1704070800000000",
        "253402225200000000",
        "1735599600000000",
        "null",
        "9089380393200000000",
    ];
    assert_eq!(cells(&ours), micros);
    let rewritten = write(Format::Parquet, &schema, &ours, WriteOptions::new()).unwrap();
    assert_eq!(cells(&batches(rewritten, ReadOptions::new())), micros);
}
