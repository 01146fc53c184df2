//! How buffers lie in a body: sliced, filtered, misaligned, raw, shared or large.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::*;
use arrow_ipc::MetadataVersion;
use arrow_schema::{DataType, Field, Schema, TimeUnit, UnionFields};
use arrow_select::filter::filter_record_batch;
use tailrace::{ErrorKind, push};

use super::*;
use crate::support::compare::assert_same_rows;
use crate::support::random;

fn dense_union(rows: i32) -> UnionArray {
    let fields = [
        Field::new("i", DataType::Int64, true),
        Field::new("s", DataType::Utf8, true),
    ];
    let children = numbers(0..i64::from(rows)).columns().to_vec();
    let ids = (0..rows).map(|row| [3, 7][row as usize % 2]).collect();
    UnionArray::try_new(
        UnionFields::try_new([3, 7], fields).unwrap(),
        ids,
        Some((0..rows).collect()),
        children,
    )
    .unwrap()
}

fn long_views(rows: usize) -> StringViewArray {
    StringViewArray::from_iter_values((0..rows).map(|row| format!("{row:0>100}")))
}

fn list_view(rows: i32) -> ListViewArray {
    let item = Arc::new(Field::new_list_field(DataType::Int64, true));
    let values = Arc::new(Int64Array::from_iter_values(0..i64::from(rows) * 10));
    ListViewArray::new(
        item,
        (0..rows).rev().map(|row| row * 10).collect(),
        vec![10; rows as usize].into(),
        values,
        None,
    )
}

#[test]
fn a_slice_of_any_array_takes_the_bytes_of_its_rows() {
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let field = random::field(&mut rng, "c", 2, &|data_type: &DataType| {
            !matches!(data_type, DataType::Dictionary(..))
        });
        let whole = column(random::array(&mut rng, &field, 1000));
        let body = |batch: &RecordBatch| {
            let bytes = ours(Format::IpcStream, std::slice::from_ref(batch));
            assert_same_rows(&arrow_rs_read(&bytes), std::slice::from_ref(batch));
            messages(&bytes)[1]
                .buffers
                .iter()
                .map(Range::len)
                .sum::<usize>()
        };
        let part = body(&whole.slice(611, 5));
        let all = body(&whole);
        assert!(
            part <= 100 + all / 20,
            "seed {seed}: {part} of {all} bytes for {field}"
        );
    }
}

#[test]
fn rows_filtered_to_a_hundredth_take_a_hundredth() {
    for whole in [
        column(long_views(10_000)),
        column(list_view(10_000)),
        column(dense_union(10_000)),
    ] {
        let kept = filter_record_batch(
            &whole,
            &(0..10_000).map(|row| Some(row % 100 == 1)).collect(),
        )
        .unwrap();
        let part = ours(Format::IpcStream, std::slice::from_ref(&kept));
        let all = ours(Format::IpcStream, &[whole]);
        assert!(
            part.len() < 1000 + all.len() / 90,
            "{} of {} bytes",
            part.len(),
            all.len()
        );
        assert_same_rows(&arrow_rs_read(&part), &[kept]);
    }
}

#[test]
fn views_that_repeat_a_value_store_it_once() {
    let one = StringViewArray::from_iter_values(["x".repeat(10_000)]);
    let repeated =
        column(arrow_select::take::take(&one, &Int32Array::from(vec![0; 100]), None).unwrap());
    let bytes = ours(Format::IpcStream, std::slice::from_ref(&repeated));
    assert!(bytes.len() < 13_000);
    assert_eq!(arrow_rs_read(&bytes), [repeated]);
}

#[test]
fn columns_with_a_varying_number_of_buffers_can_be_passed_over() {
    let columns: [(_, ArrayRef); 5] = [
        ("views", Arc::new(long_views(500))),
        ("lists", Arc::new(list_view(500))),
        ("union", Arc::new(dense_union(500))),
        ("more views", Arc::new(long_views(900).slice(400, 500))),
        ("n", numbers(0..500).column(0).clone()),
    ];
    let batches = vec![RecordBatch::try_from_iter(columns).unwrap(); 2];
    for format in BOTH {
        for version in [MetadataVersion::V4, MetadataVersion::V5] {
            let bytes = arrow_rs_write(
                format,
                &batches,
                IpcWriteOptions::try_new(8, false, version).unwrap(),
            );
            let read = read(bytes, ReadOptions::new().columns(["n", "more views"]))
                .unwrap()
                .1;
            assert_eq!(read, vec![batches[0].project(&[4, 3]).unwrap(); 2]);
        }
    }
}

#[test]
fn buffers_at_any_address_are_realigned() {
    let columns: [(_, ArrayRef); 3] = [
        (
            "decimal",
            Arc::new(Decimal128Array::from_iter_values(-4..5)),
        ),
        ("union", Arc::new(dense_union(9))),
        ("views", Arc::new(long_views(9))),
    ];
    let batches = [RecordBatch::try_from_iter(columns).unwrap()];
    for format in BOTH {
        let bytes = arrow_rs_write(format, &batches, IpcWriteOptions::default());
        for shift in 0..16 {
            assert_eq!(
                batches_of(Bytes::from([&vec![0; shift][..], &bytes].concat()).slice(shift..)),
                batches
            );
        }
    }
}

#[test]
fn aligned_plain_data_is_not_copied_either_way() {
    let batch = numbers(0..20_000);
    let address = |batch: &RecordBatch| {
        batch
            .column(0)
            .as_primitive::<Int64Type>()
            .values()
            .as_ptr()
            .cast::<u8>()
    };
    for format in BOTH {
        let mut encoder =
            push::Encoder::new(batch.schema(), WriteOptions::new().format(format)).unwrap();
        encoder.write(batch.clone()).unwrap();
        encoder.finish().unwrap();
        let pieces: Vec<_> = std::iter::from_fn(|| encoder.take()).collect();
        assert!(pieces.iter().any(|piece| piece.as_ptr() == address(&batch)));
        let bytes = Bytes::from(arrow_buffer::Buffer::from(&pieces.concat()[..]));
        assert!(
            bytes
                .as_ptr_range()
                .contains(&address(&batches_of(bytes.clone())[0]))
        );
    }
}

#[test]
fn a_compressed_batch_may_have_raw_buffers_or_no_rows() {
    let mut rng = fastrand::Rng::with_seed(1);
    let noise: ArrayRef = Arc::new(Int64Array::from_iter_values((0..500).map(|_| rng.i64(..))));
    let batch =
        RecordBatch::try_from_iter([("noise", noise), ("s", numbers(0..500).column(1).clone())])
            .unwrap();
    let batches = [batch.clone(), batch.slice(0, 0), batch];
    for kind in [
        arrow_ipc::CompressionType::LZ4_FRAME,
        arrow_ipc::CompressionType::ZSTD,
    ] {
        let options = IpcWriteOptions::default()
            .try_with_compression(Some(kind))
            .unwrap();
        let bytes = arrow_rs_write(Format::IpcStream, &batches, options);
        assert_eq!(
            bytes[messages(&bytes)[1].buffers[1].start..][..8],
            [0xff; 8]
        );
        assert_same_rows(&batches_of(bytes), &batches);
    }
}

#[test]
fn bytes_under_a_null_may_be_anything() {
    let rows = vec![Some("first, and long"), None, Some("last")];
    let nulls = StringArray::from(rows.clone()).nulls().cloned();
    let (offsets, values, _) =
        StringArray::from(vec!["first, and long", "hidden", "last"]).into_parts();
    let strings = ours(
        Format::IpcStream,
        &[column(StringArray::new(offsets, values, nulls))],
    );
    let strings = patched(&strings, position(&strings, b"hidden"), b"\xff\xfe");
    assert_eq!(
        batches_of(strings),
        [column(StringArray::from(rows.clone()))]
    );
    let views = ours(
        Format::IpcStream,
        &[column(StringViewArray::from(rows.clone()))],
    );
    let views = patched(
        &views,
        messages(&views)[1].buffers[1].start + 16,
        &[0x77; 16],
    );
    assert_eq!(batches_of(views), [column(StringViewArray::from(rows))]);
}

#[test]
fn huge_and_tiny_batches_stay_as_they_are_at_any_thread_count() {
    let numbers = Int64Array::from_iter_values((0..1_200_000).map(|n| n / 5000));
    let words = DictionaryArray::new(
        Int8Array::from(vec![0; numbers.len()]),
        Arc::new(StringArray::from(vec!["a"])),
    );
    let columns: [(_, ArrayRef); 3] = [
        ("a", Arc::new(words.clone())),
        ("n", Arc::new(numbers)),
        ("b", Arc::new(words)),
    ];
    let huge = RecordBatch::try_from_iter(columns).unwrap();
    let mut batches: Vec<_> = (0..4000).map(|row| huge.slice(row * 100, 1)).collect();
    batches.insert(2000, huge.clone());
    for (format, codec) in [
        (Format::IpcFile, Codec::Lz4),
        (Format::IpcStream, Codec::Zstd),
    ] {
        let options = WriteOptions::new().compression(codec);
        let [one, many] = [1, 4].map(|threads| {
            write(
                format,
                &huge.schema(),
                &batches,
                options.clone().threads(threads),
            )
            .unwrap()
        });
        assert!(one == many);
        for read in [arrow_rs_read(&one), batches_of(many)] {
            assert!(
                read.iter()
                    .map(|batch| batch.column(1))
                    .eq(batches.iter().map(|batch| batch.column(1)))
            );
            assert_same_rows(
                &[read[2000].slice(1_199_990, 10)],
                &[huge.slice(1_199_990, 10)],
            );
        }
    }
}

#[test]
fn rows_without_columns_are_counted() {
    let batch = numbers(0..7).project(&[]).unwrap();
    for format in BOTH {
        assert_eq!(
            batches_of(ours(format, std::slice::from_ref(&batch)))[0].num_rows(),
            7
        );
    }
}

#[test]
fn what_ipc_cannot_hold_is_refused_at_once() {
    let dictionary = |values| DataType::Dictionary(Box::new(DataType::Int8), Box::new(values));
    for data_type in [
        dictionary(dictionary(DataType::Utf8)),
        DataType::Time32(TimeUnit::Nanosecond),
    ] {
        let schema = Schema::new(vec![Field::new_struct(
            "a",
            vec![Field::new("b", data_type, true)],
            true,
        )]);
        let refusal = push::Encoder::new(
            Arc::new(schema),
            WriteOptions::new().format(Format::IpcFile),
        )
        .unwrap_err();
        assert_eq!(
            (refusal.kind(), refusal.column()),
            (ErrorKind::Unsupported, Some("a.b"))
        );
    }
    let snappy = WriteOptions::new().compression(Codec::Snappy);
    assert_eq!(
        write(Format::IpcFile, &numbers(0..1).schema(), &[], snappy)
            .unwrap_err()
            .kind(),
        ErrorKind::Usage
    );
}

#[test]
fn a_large_buffer_is_compressed_if_any_part_of_it_shrinks() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut values: Vec<_> = (0..1_100_000).map(|_| rng.i64(..)).collect();
    for (zeros, sizes) in [(0, 8_800_000..8_801_000), (400_000, 5_600_000..5_800_000)] {
        values[1_100_000 - zeros..].fill(0);
        let batches = [column(Int64Array::from(values.clone()))];
        let file = tempfile::NamedTempFile::new().unwrap();
        let bytes = compressed(Format::IpcFile, Codec::Lz4, &batches);
        assert!(sizes.contains(&bytes.len()), "{} bytes", bytes.len());
        std::fs::write(&file, bytes).unwrap();
        assert!(batches_of(file.path()) == batches);
    }
}
