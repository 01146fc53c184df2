//! Byte ranges.

use futures::stream;
use tailrace::blocking::inspect;
use tailrace::{ReadOptions, Source};

use super::handmade::{numbered, rows_with, show, write};
use crate::support::read;

#[test]
fn random_ranges_that_cover_a_file_give_each_row_once() {
    let batch = numbered(300);
    let file = write(&batch, &[("avro.block-size", "100")]).unwrap();
    let all = show(&[batch]);
    for seed in 0..30 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut cuts: Vec<u64> = (0..rng.usize(1..12))
            .map(|_| rng.u64(..file.len() as u64 + 20))
            .collect();
        cuts.extend([0, u64::MAX]);
        cuts.sort_unstable();
        let parts = cuts.windows(2).flat_map(|ends| {
            let chunks: Vec<_> = file
                .chunks(rng.usize(1..500))
                .map(|chunk| Ok(file.slice_ref(chunk)))
                .collect();
            let source = if seed % 2 == 0 {
                file.clone().into()
            } else {
                Source::stream(stream::iter(chunks))
            };
            show(
                &read(source, ReadOptions::new().byte_range(ends[0]..ends[1]))
                    .unwrap()
                    .1,
            )
        });
        assert_eq!(parts.collect::<Vec<_>>(), all, "cut at {cuts:?}");
    }
}

#[test]
fn a_block_belongs_to_the_range_that_holds_its_first_byte() {
    let file = write(&numbered(50), &[("avro.block-size", "100")]).unwrap();
    let info = inspect(file.clone(), ReadOptions::new()).unwrap();
    assert_eq!(
        (info.rows, info.groups.last().unwrap().range.end),
        (50, file.len() as u64)
    );
    let count = |range| {
        rows_with(&file, ReadOptions::new().byte_range(range))
            .unwrap()
            .len() as u64
    };
    for group in info.groups {
        let start = group.range.start;
        assert_eq!(
            [
                count(start..start + 1),
                count(start - 20..start),
                count(start + 1..group.range.end)
            ],
            [group.rows, 0, 0]
        );
    }
}
