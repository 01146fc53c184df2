//! What the fuzz targets share. An error is a good outcome; a panic or an invalid batch is not.

use tailrace::arrow_array::{Datum, RecordBatch};
use tailrace::arrow_schema::{DataType, SchemaRef, TimeUnit};
use tailrace::arrow_select::concat::concat_batches;
use tailrace::avro::AvroReadOptions;
use tailrace::bytes::Bytes;
use tailrace::parquet::ParquetReadOptions;
use tailrace::push::{Decoder, Event};
use tailrace::{Budget, ErrorKind, Format, Limit, ReadOptions};

/// A few bytes can rightly hold any number of batches, which would look like a hang.
const MAX_BATCHES: usize = 32;

/// Limits so low that any large allocation or long run is a fault.
pub fn options() -> ReadOptions {
    ReadOptions::new()
        .max(Limit::Items, 1 << 16)
        .max(Limit::DecompressedSize, 4 << 20)
        .batch_rows(1000)
        .batch_bytes(1 << 20)
}

/// Decodes `file`. Its length picks the options, so that each input is just a file.
pub fn file(format: Format, file: &[u8]) {
    let len = file.len();
    let options = options()
        .format(format)
        .views(len % 3 == 1)
        .salvage(len % 5 == 1 && format != Format::Parquet)
        .avro(AvroReadOptions::new().recursion_depth(3))
        .parquet(parquet_options(len));
    let options = match len % 13 {
        0 => options.columns(["c1"]),
        1 => options.limit(5),
        2 => options.byte_range(len as u64 / 3..len as u64 * 2 / 3),
        3 if format == Format::Parquet || format == Format::IpcFile => options.groups([1, 0]),
        4 => options.batch_rows(3),
        5 => options.batch_bytes(100),
        6 => return inspect(file, options),
        _ => options,
    };
    let is_sequential = matches!(format, Format::Avro | Format::IpcStream);
    let chunk_bytes = (is_sequential && len % 7 < 2).then_some(61);
    decode(file, options, chunk_bytes);
}

/// Decodes text with options that its length picks. Unless it is followed, how its bytes arrive and
/// whether they are parsed once or twice must make no difference.
pub fn text(file: &[u8], options: ReadOptions) {
    let len = file.len();
    let options = options.views(len % 3 == 1).salvage(len % 5 < 2);
    let options = match len % 13 {
        0 => options.columns(["a"]),
        1 => options.limit(2),
        2 => options.cast("a", DataType::Decimal128(9, 2)),
        3 => options.cast(
            "a",
            DataType::Timestamp(TimeUnit::Second, Some("CET".into())),
        ),
        4 => options.cast("a", DataType::new_list(DataType::Float32, false)),
        5 => options.max(Limit::BlockSize, 40),
        6 => return drop(decode_all(file, options.follow(true), Some(7))),
        _ => options,
    };
    let whole = |batches: Vec<RecordBatch>| {
        let schema = batches.first()?.schema();
        concat_batches(&schema, &batches).ok()
    };
    let once = decode_all(file, options.clone(), Some(61));
    // With no room, nothing of the first pass is kept.
    let twice = decode_all(file, options.budget(Budget::new(0)).batch_bytes(50), None);
    assert_eq!(once.map(whole), twice.map(whole));
}

fn parquet_options(len: usize) -> ParquetReadOptions {
    // A checksum would keep nearly every change from the decoders.
    let options = ParquetReadOptions::new().verify_checksums(false);
    match len % 7 {
        // Only a choice of rows reads the offset index.
        0 | 1 => options.rows([1..2, 35..40, 70..200]),
        2 => options.int96_unit(TimeUnit::Millisecond),
        _ => options,
    }
}

/// Reads the statistics and counts that decoding passes over.
fn inspect(file: &[u8], options: ReadOptions) {
    let info = match tailrace::blocking::inspect(file.to_vec(), options) {
        Ok(info) => info,
        Err(error) => return assert_ne!(error.kind(), ErrorKind::Panic, "{error}"),
    };
    let by_group = info.groups.iter().flat_map(|group| &group.columns);
    for column in info.columns.iter().chain(by_group) {
        for bound in column.min.iter().chain(&column.max) {
            let (value, _) = bound.value.get();
            value.to_data().validate_full().expect("a valid bound");
        }
    }
}

/// Feeds `file` to a decoder in chunks of `chunk_bytes`, or else as the ranges that it asks for.
/// Gives the last batch, unless there was an error.
pub fn decode(
    file: &[u8],
    options: ReadOptions,
    chunk_bytes: Option<usize>,
) -> Option<RecordBatch> {
    decode_some(file, options, chunk_bytes, MAX_BATCHES)?.pop()
}

/// The same for text, which cannot have more batches than bytes.
pub fn decode_all(
    file: &[u8],
    options: ReadOptions,
    chunk_bytes: Option<usize>,
) -> Option<Vec<RecordBatch>> {
    decode_some(file, options, chunk_bytes, usize::MAX)
}

fn decode_some(
    file: &[u8],
    options: ReadOptions,
    chunk_bytes: Option<usize>,
    max_batches: usize,
) -> Option<Vec<RecordBatch>> {
    let mut chunks = file.chunks(chunk_bytes.unwrap_or(usize::MAX));
    let mut decoder = match chunk_bytes {
        Some(_) => Decoder::new(options),
        None => Decoder::with_size(file.len() as u64, options),
    };
    let (mut schema, mut batches) = (None, Vec::new());
    while batches.len() < max_batches {
        match decoder.step() {
            Ok(Event::NeedBytes) => match chunks.next() {
                Some(chunk) => decoder.push(Bytes::copy_from_slice(chunk)),
                None => decoder.end(),
            },
            Ok(Event::NeedRanges(ranges)) => {
                let parts = ranges
                    .iter()
                    .map(|range| &file[range.start as usize..range.end as usize]);
                decoder.push_ranges(parts.map(Bytes::copy_from_slice).collect());
            }
            Ok(Event::Schema(given)) => schema = Some(given),
            Ok(Event::Batch(batch)) => {
                check(&batch, schema.as_ref().expect("the schema comes first"));
                batches.push(batch);
            }
            Ok(Event::Done) => break,
            Ok(_) => {}
            Err(error) => {
                assert_ne!(error.kind(), ErrorKind::Panic, "{error}");
                return None;
            }
        }
    }
    Some(batches)
}

/// Panics unless `batch` is valid Arrow data of `schema`.
pub fn check(batch: &RecordBatch, schema: &SchemaRef) {
    assert_eq!(batch.schema_ref(), schema);
    for (column, field) in batch.columns().iter().zip(schema.fields()) {
        assert_eq!(
            (column.data_type(), column.len()),
            (field.data_type(), batch.num_rows())
        );
        column.to_data().validate_full().expect("a valid array");
    }
}

/// `value` as the zigzag number of Avro and Thrift.
pub fn zigzag(value: usize) -> Vec<u8> {
    varint(value << 1)
}

/// `value` in groups of seven bits.
pub fn varint(mut value: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value > 0x7f {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}
