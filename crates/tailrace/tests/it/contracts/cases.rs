//! Small inputs that break other implementations, in every format.

use std::sync::Arc;

use arrow_array::builder::{Int64Builder, MapBuilder, StringBuilder};
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Int64Array, ListArray, RecordBatch, StringArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;
use tailrace::push::{Decoder, Event};
use tailrace::{Codec, ErrorKind, Format, ReadOptions, Source, WriteOptions, blocking};

use super::mocks::{pieces, pipe};
use crate::support::compare::assert_same_rows;
use crate::support::tables::{batches, grouped_file, ids, rows, schema};
use crate::support::{BINARY_FORMATS, read, write};

fn table(columns: impl IntoIterator<Item = (&'static str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(
        columns.into_iter().map(|(name, array)| (name, array, true)),
    )
    .unwrap()
}

/// Checks that `batch` comes back, and gives the size of its uncompressed file.
fn round_trip(format: Format, batch: &RecordBatch) -> usize {
    let batches = std::slice::from_ref(batch);
    let file = write(
        format,
        &batch.schema(),
        batches,
        WriteOptions::new().compression(Codec::None),
    )
    .unwrap();
    assert_same_rows(batches, &read(file.clone(), ReadOptions::new()).unwrap().1);
    file.len()
}

#[test]
fn a_slice_of_nested_arrays_writes_just_its_rows() {
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>(
        (0..20_000).map(|row| Some([Some(row), None, Some(-row)])),
    );
    let texts = StringArray::from_iter_values((0..20_000).map(|row| format!("text {row}")));
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int64Builder::new());
    for row in 0..20_000 {
        maps.keys().append_value(row.to_string());
        maps.values().append_value(row);
        maps.append(row % 3 > 0).unwrap();
    }
    let inner = StructArray::from(table([
        ("list", Arc::new(lists.clone()) as _),
        ("text", Arc::new(texts) as _),
    ]));
    let whole = table([
        ("list", Arc::new(lists) as _),
        ("inner", Arc::new(inner) as _),
        ("map", Arc::new(maps.finish()) as _),
    ]);
    for format in BINARY_FORMATS {
        assert!(
            round_trip(format, &whole.slice(15_001, 5)) < 6000,
            "{format}"
        );
    }
}

#[test]
fn values_hidden_under_a_null_do_not_shift_later_rows() {
    let nulls = Some(NullBuffer::from(vec![true, false, true]));
    let item = Arc::new(Field::new("item", DataType::Int64, true));
    let list = ListArray::new(
        item,
        OffsetBuffer::new(vec![1, 2, 5, 6].into()),
        Arc::new(Int64Array::from_iter_values(0..7)),
        nulls.clone(),
    );
    let required = vec![
        Field::new("a", DataType::Int64, false),
        Field::new("b", DataType::Utf8, false),
    ];
    let children: Vec<ArrayRef> = vec![
        Arc::new(Int64Array::from(vec![Some(1), None, Some(3)])),
        Arc::new(StringArray::from(vec!["a", "hidden", "c"])),
    ];
    let batch = table([
        ("list", Arc::new(list) as _),
        (
            "struct",
            Arc::new(StructArray::new(required.into(), children, nulls)) as _,
        ),
    ]);
    for format in BINARY_FORMATS {
        round_trip(format, &batch);
    }
}

#[test]
fn empty_batches_and_no_batch_at_all() {
    for format in BINARY_FORMATS {
        for (input, count) in [(vec![rows(0..3), rows(3..3), rows(3..5)], 5), (vec![], 0)] {
            let file = write(format, &schema(), &input, WriteOptions::new()).unwrap();
            let (found, batches) = read(file.clone(), ReadOptions::new()).unwrap();
            assert_eq!(ids(&batches), (0..count).collect::<Vec<_>>());
            let layout = |schema: &Schema| {
                schema
                    .fields()
                    .iter()
                    .map(|field| (field.name().clone(), field.data_type().clone()))
                    .collect::<Vec<_>>()
            };
            assert_eq!(layout(&found), layout(&schema()));
            assert_eq!(
                blocking::inspect(file, ReadOptions::new()).unwrap().rows,
                count as u64
            );
        }
    }
}

/// Reads with the push decoder, from ranges if there is but one piece.
fn pushed(mut pieces: Vec<Bytes>, options: ReadOptions) -> Vec<RecordBatch> {
    let mut decoder = match &pieces[..] {
        [file] => Decoder::with_size(file.len() as u64, options),
        _ => Decoder::new(options),
    };
    let mut batches = Vec::new();
    loop {
        match decoder.step().unwrap() {
            Event::NeedBytes if pieces.is_empty() => decoder.end(),
            Event::NeedBytes => decoder.push(pieces.remove(0)),
            Event::NeedRanges(ranges) => {
                decoder.push_ranges(
                    ranges
                        .iter()
                        .map(|range| pieces[0].slice(range.start as usize..range.end as usize))
                        .collect(),
                );
            }
            Event::Batch(batch) => batches.push(batch),
            Event::Done => return batches,
            _ => {}
        }
    }
}

#[test]
fn input_split_at_any_byte_gives_the_same_batches() {
    for format in BINARY_FORMATS {
        let file = grouped_file(format, &batches(3, 4));
        let (_, expected) = read(file.clone(), ReadOptions::new()).unwrap();
        assert_eq!(pushed(vec![file.clone()], ReadOptions::new()), expected);
        assert_eq!(
            read(pipe(pieces(&file, 1)), ReadOptions::new()).unwrap().1,
            expected
        );
        let trickle = futures::TryStreamExt::into_async_read(futures::stream::iter(
            pieces(&file, 1).into_iter().map(Ok),
        ));
        assert_eq!(
            read(Source::reader(trickle), ReadOptions::new()).unwrap().1,
            expected
        );
        for at in 0..file.len() {
            let halves = vec![file.slice(..at), file.slice(at..)];
            if matches!(format, Format::Avro | Format::IpcStream) {
                assert_eq!(
                    pushed(halves.clone(), ReadOptions::new()),
                    expected,
                    "{format} at {at}"
                );
            }
            assert_eq!(
                read(pipe(halves), ReadOptions::new()).unwrap().1,
                expected,
                "{format} at {at}"
            );
        }
    }
}

#[test]
fn input_cut_at_any_byte_is_an_error_unless_between_groups_of_a_stream() {
    for format in BINARY_FORMATS {
        let file = grouped_file(format, &batches(3, 4));
        let groups = blocking::inspect(file.clone(), ReadOptions::new())
            .unwrap()
            .groups;
        let boundaries: Vec<_> = match format {
            Format::Avro | Format::IpcStream => [groups[0].range.start]
                .into_iter()
                .chain(groups.iter().map(|group| group.range.end))
                .collect(),
            _ => Vec::new(),
        };
        for cut in 0..file.len() {
            for source in [file.slice(..cut).into(), pipe(vec![file.slice(..cut)])] {
                let outcome = read(source, ReadOptions::new())
                    .map(|(_, batches)| ids(&batches).len())
                    .map_err(|error| error.kind());
                let whole_groups = boundaries.iter().position(|at| *at == cut as u64);
                assert_eq!(
                    outcome,
                    whole_groups
                        .map(|groups| groups * 4)
                        .ok_or(ErrorKind::Truncated),
                    "{format} cut at {cut}"
                );
            }
        }
    }
}

#[test]
fn another_schema_or_a_forbidden_null_is_an_error_that_names_the_column() {
    let ids = |array: ArrayRef| {
        table([
            ("id", array),
            ("noise", rows(0..1).column(1).clone()),
            ("text", rows(0..1).column(2).clone()),
        ])
    };
    let cases = [
        (
            ids(Arc::new(StringArray::from(vec!["1"]))),
            ErrorKind::Schema,
        ),
        (ids(Arc::new(Int64Array::new_null(1))), ErrorKind::Value),
    ];
    for format in BINARY_FORMATS {
        for (batch, kind) in &cases {
            let error = write(
                format,
                &schema(),
                &[rows(0..2), batch.clone()],
                WriteOptions::new(),
            )
            .unwrap_err();
            assert_eq!((error.kind(), error.column()), (*kind, Some("id")));
        }
        let nullable_without_nulls = ids(Arc::new(Int64Array::from(vec![9])));
        assert!(nullable_without_nulls.column(0).nulls().is_none());
        write(
            format,
            &schema(),
            &[nullable_without_nulls],
            WriteOptions::new(),
        )
        .unwrap();
    }
}

#[test]
fn a_limit_and_a_choice_of_columns() {
    for format in BINARY_FORMATS {
        let file = grouped_file(format, &batches(3, 4));
        for limit in [0, 1, 4, 11, 12, 99] {
            let options = ReadOptions::new().limit(limit).columns(["text", "id"]);
            let (schema, batches) = read(file.clone(), options.clone()).unwrap();
            assert_eq!(
                schema
                    .fields()
                    .iter()
                    .map(|field| field.name().as_str())
                    .collect::<Vec<_>>(),
                ["text", "id"]
            );
            assert_eq!(ids(&batches), (0..limit.min(12) as i64).collect::<Vec<_>>());
            assert_eq!(ids(&pushed(vec![file.clone()], options)), ids(&batches));
        }
        let (_, batches) = read(file, ReadOptions::new().columns([""; 0])).unwrap();
        assert_eq!(
            batches.iter().map(RecordBatch::num_rows).sum::<usize>(),
            12,
            "{format}"
        );
    }
}

#[test]
fn a_push_decoder_refuses_a_schema_that_it_would_ignore() {
    let options = ReadOptions::new().schema(crate::support::tables::schema());
    let error = Decoder::new(options).step().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage);
}
