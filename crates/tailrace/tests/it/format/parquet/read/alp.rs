//! The ALP encoding, in both directions with arrow-rs.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Float32Array, Float64Array};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Encoding;
use tailrace::{Format, WriteOptions};

use super::*;
use crate::support::write;

fn floats(rng: &mut Rng) -> RecordBatch {
    let special = [
        f64::NAN,
        -0.0,
        f64::INFINITY,
        f64::MIN,
        f64::MIN_POSITIVE,
        9.3e18,
        -9.3e18,
    ];
    let (divisor, range) = (10_f64.powi(rng.i32(0..8)), 1_i64 << rng.u32(0..62));
    let odd_share = [0.0, 0.01, 0.5, 1.0][rng.usize(..4)];
    let values =
        (0..[1, 9, 1024, 1025, 7000][rng.usize(..5)]).map(|_| match rng.f64() < odd_share {
            false => Some(rng.i64(-range..range) as f64 / divisor),
            true if rng.bool() => Some(f64::from_bits(rng.u64(..))),
            true => special.get(rng.usize(..=special.len())).copied(),
        });
    let doubles = Float64Array::from_iter(values);
    let singles: Float32Array = doubles.unary(|value| value as f32);
    table([("double", Arc::new(doubles)), ("single", Arc::new(singles))])
}

fn ours(batch: &RecordBatch) -> Bytes {
    let options = WriteOptions::new()
        .set("parquet.encoding", "alp")
        .unwrap()
        .compression(tailrace::Codec::None);
    write(
        Format::Parquet,
        &batch.schema(),
        std::slice::from_ref(batch),
        options,
    )
    .unwrap()
}

#[test]
fn each_reads_the_bits_that_the_other_wrote() {
    for seed in 0..60 {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let written = [floats(&mut rng)];
        let theirs = crate_file(
            &written,
            small_pages(3000)
                .set_dictionary_enabled(false)
                .set_encoding(Encoding::ALP),
        );
        assert_reads_as(&mut rng, &theirs, &written);

        let reader = ParquetRecordBatchReaderBuilder::try_new(ours(&written[0])).unwrap();
        let mut chunks = reader.metadata().row_group(0).columns().iter();
        assert!(chunks.all(|chunk| chunk.encodings().any(|it| it == Encoding::ALP)));
        let back = reader
            .with_batch_size(1 << 20)
            .build()
            .unwrap()
            .next()
            .unwrap()
            .unwrap();
        assert_eq!(back.columns(), written[0].columns());
    }
}

#[test]
fn prices_take_a_third_of_their_plain_size() {
    let mut rng = Rng::with_seed(1);
    let prices =
        Float64Array::from_iter_values((0..50_000).map(|_| f64::from(rng.u32(..100_000)) / 100.0));
    let file = ours(&table([("price", Arc::new(prices.clone()))]));
    assert!(file.len() < 8 * prices.len() / 3, "{}", file.len());
    assert_eq!(
        batches(file, ReadOptions::new())[0]
            .column(0)
            .as_primitive::<Float64Type>(),
        &prices
    );
}
