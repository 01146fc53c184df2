//! Both instruction sets against each other, and against `snap` and `lz4_flex` in both directions.

use fastrand::Rng;

use super::*;
use crate::kernel::cpu::Portable;

/// Appends about `len` bytes of one of the kinds that take different paths through the kernels.
fn stretch(rng: &mut Rng, len: usize, bytes: &mut Vec<u8>) {
    let end = bytes.len() + len;
    let kind = rng.u8(..7);
    let (width, range) = ([4, 8, 16][rng.usize(..3)], 1_i128 << rng.u32(..30));
    let (letters, period) = (rng.u8(1..30), rng.usize(1..70));
    let mut total = 0;
    while bytes.len() < end {
        match kind {
            0 => bytes.push(rng.u8(..)),
            1 => bytes.push(b'a' + rng.u8(..letters)),
            2 => bytes.extend(&rng.i128(-range / 8..range).to_le_bytes()[..width]),
            3 => {
                total += rng.i128(0..range);
                bytes.extend(&total.to_le_bytes()[..width]);
            }
            4 if bytes.len() >= period && rng.u16(..400) > 0 => {
                bytes.push(bytes[bytes.len() - period])
            }
            5 | 6 if bytes.len() > 4 => {
                let farthest = if kind == 5 { 3000 } else { 70_000 };
                let offset = rng.usize(1..=bytes.len().min(farthest));
                let longest = 1 << rng.u32(2..9);
                (0..rng.usize(..longest)).for_each(|_| bytes.push(bytes[bytes.len() - offset]));
                let literals = 1 << rng.u32(..7);
                (0..rng.usize(..literals)).for_each(|_| bytes.push(rng.u8(..)));
            }
            _ => bytes.push(rng.u8(..)),
        }
    }
}

/// Seeded inputs of up to `1 << bits` bytes, most of them much smaller.
fn samples(count: u64, bits: u32) -> impl Iterator<Item = Vec<u8>> {
    (0..count).map(move |seed| {
        let mut rng = Rng::with_seed(seed);
        let longest = 1 << rng.u32(4..=bits);
        let (len, mut bytes) = (rng.usize(..longest), Vec::new());
        while bytes.len() < len {
            let part = rng.usize(1..=len);
            stretch(&mut rng, part, &mut bytes);
        }
        bytes.truncate(len);
        bytes
    })
}

type Encode = fn(&[u8], &mut Vec<u8>);
type Decode = fn(&[u8], Window, &mut Vec<u8>) -> Result<(), Fault>;

/// A format's functions: ours for this machine, our portable ones, and another library's.
struct Format {
    encode: [Encode; 2],
    decode: [Decode; 2],
    their_encode: fn(&[u8]) -> Vec<u8>,
    their_decode: fn(&[u8], usize) -> Option<Vec<u8>>,
}

const SNAPPY: Format = Format {
    encode: [snappy_encode, |input, out| {
        snappy_encode::finish(
            encode::sequences(Portable, snappy_encode::Snappy, input, out),
            out,
        )
    }],
    decode: [snappy_decode, |input, window, out| {
        snappy_decode::decode(Portable, input, window, out)
    }],
    their_encode: |input| {
        let block = snap::raw::Encoder::new().compress_vec(input).unwrap();
        block[block.iter().position(|&byte| byte < 0x80).unwrap() + 1..].to_vec()
    },
    their_decode: |elements, len| {
        let length =
            [len | 0x80, len >> 7 | 0x80, len >> 14 | 0x80, len >> 21].map(|byte| byte as u8);
        snap::raw::Decoder::new()
            .decompress_vec(&[&length, elements].concat())
            .ok()
    },
};

const LZ4: Format = Format {
    encode: [lz4_encode, |input, out| {
        lz4_encode::finish(
            encode::sequences(Portable, lz4_encode::Lz4, input, out),
            out,
        )
    }],
    decode: [lz4_decode, |input, window, out| {
        lz4_decode::decode(Portable, input, window, out)
    }],
    their_encode: lz4_flex::block::compress,
    their_decode: |block, len| {
        lz4_flex::block::decompress(block, len)
            .ok()
            .filter(|bytes| bytes.len() == len)
    },
};

impl Format {
    fn encoded(&self, input: &[u8]) -> Vec<u8> {
        let [best, portable] = self.encode.map(|encode| {
            let mut block = vec![7];
            encode(input, &mut block);
            block.split_off(1)
        });
        assert!(
            best == portable,
            "the instruction sets differ on {} bytes",
            input.len()
        );
        best
    }

    /// The bytes of `block` if there are exactly `len`. Nothing outside the window may change.
    fn decoded(&self, block: &[u8], len: usize) -> Option<Vec<u8>> {
        let [best, portable] = self.decode.map(|decode| {
            let mut out = vec![0xAA; 50 + len + 100];
            out.truncate(50);
            let result = decode(
                block,
                Window {
                    start: 50,
                    end: 50 + len,
                },
                &mut out,
            );
            let reached = out.len();
            // SAFETY: the whole capacity was initialised, and the window is within it.
            unsafe { out.set_len(50 + len + 100) };
            assert!(
                out[..50]
                    .iter()
                    .chain(&out[50 + len..])
                    .all(|&byte| byte == 0xAA)
            );
            result.map(|()| out[50..reached].to_vec())
        });
        assert!(best == portable);
        best.ok().filter(|bytes| bytes.len() == len)
    }
}

#[test]
fn blocks_pass_to_and_from_other_libraries() {
    let runs = (0..200)
        .chain([65_535, 65_536, 200_000])
        .map(|len| vec![0; len]);
    for input in samples(400, 18).chain(runs) {
        for format in [SNAPPY, LZ4] {
            let ours = format.encoded(&input);
            assert!((format.their_decode)(&ours, input.len()).unwrap() == input);
            for block in [ours, (format.their_encode)(&input)] {
                assert!(format.decoded(&block, input.len()).unwrap() == input);
            }
        }
    }
}

#[test]
fn altered_blocks_read_as_in_other_libraries() {
    let mut rng = Rng::with_seed(1);
    let mut outcomes = [0; 2];
    for input in samples(300, 13).filter(|input| !input.is_empty()) {
        for format in [SNAPPY, LZ4] {
            let sound = format.encoded(&input);
            for _ in 0..12 {
                let mut block = sound.clone();
                let at = rng.usize(..block.len());
                match rng.u8(..4) {
                    0 => block.truncate(at),
                    1 => block[at] ^= 1 << rng.u8(..8),
                    2 => block[at..].iter_mut().take(2).for_each(|byte| *byte = 0),
                    _ => block[at] = rng.u8(..),
                }
                let ours = format.decoded(&block, input.len());
                assert!(ours == (format.their_decode)(&block, input.len()));
                outcomes[usize::from(ours.is_some())] += 1;
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}

#[test]
fn blocks_are_about_as_small_as_other_libraries_make_them() {
    // Our LZ4 does not look for matches of four bytes, which save one byte at most.
    for (format, percent) in [(SNAPPY, 105), (LZ4, 107)] {
        let sizes = samples(150, 17).map(|input| {
            [
                format.encoded(&input).len(),
                (format.their_encode)(&input).len(),
            ]
        });
        let [ours, theirs] = sizes.fold([0, 0], |total, size| {
            [total[0] + size[0], total[1] + size[1]]
        });
        assert!(
            ours * 100 <= theirs * percent,
            "{ours} bytes against {theirs}"
        );
    }
}

#[test]
fn a_block_does_not_depend_on_earlier_ones() {
    let inputs: Vec<_> = samples(40, 16).collect();
    let forwards: Vec<_> = inputs.iter().map(|input| SNAPPY.encoded(input)).collect();
    for (input, block) in inputs.iter().zip(forwards).rev() {
        assert!(SNAPPY.encoded(input) == block);
    }
}

#[test]
fn snappy_copies_may_have_four_byte_offsets() {
    let mut block = Vec::new();
    let literals: Vec<u8> = (0..70_000_u32).map(|i| (i % 251) as u8).collect();
    snappy_encode::finish(&literals, &mut block);
    block.push(9 << 2 | 3);
    block.extend(69_999_u32.to_le_bytes());
    assert_eq!(
        SNAPPY.decoded(&block, 70_010).unwrap()[70_000..],
        literals[1..11]
    );
}

#[test]
fn small_four_byte_numbers_come_back_and_shrink_as_elsewhere() {
    let mut rng = Rng::with_seed(1);
    for (skipped, top) in [50, 100, 200, 256].into_iter().enumerate() {
        let numbers: Vec<_> = (0..30_000)
            .flat_map(|_| rng.u32(..top).to_le_bytes())
            .collect();
        let input = &numbers[skipped..];
        let block = LZ4.encoded(input);
        assert!((LZ4.their_decode)(&block, input.len()).as_deref() == Some(input));
        assert!(
            block.len() * 100 <= (LZ4.their_encode)(input).len() * 107,
            "below {top}"
        );
    }
}

#[test]
fn a_far_repeat_of_random_bytes_is_found() {
    let mut rng = Rng::with_seed(1);
    for len in [9_000, 23_456, 40_001, 65_000] {
        let once: Vec<_> = (0..len).map(|_| rng.u8(..)).collect();
        let input = once.repeat(4);
        for format in [SNAPPY, LZ4] {
            let block = format.encoded(&input);
            assert!((format.their_decode)(&block, input.len()).unwrap() == input);
            assert!(
                block.len() < len + len / 5,
                "{} bytes for {len}",
                block.len()
            );
        }
    }
}

#[test]
fn numbers_that_repeat_in_no_order_take_less_than_a_match_each() {
    let mut rng = Rng::with_seed(1);
    for (width, values) in [
        (4, 0..4),
        (4, 9000..11_000),
        (8, -20..100),
        (8, 0..2400),
        (16, 0..11),
    ] {
        let numbers =
            (0..40_000).flat_map(|_| rng.i128(values.clone()).to_le_bytes()[..width].to_vec());
        let numbers: Vec<_> = numbers.collect();
        for input in [&numbers[..], &numbers[3..], &numbers[8..numbers.len() - 5]] {
            let block = LZ4.encoded(input);
            assert!((LZ4.their_decode)(&block, input.len()).as_deref() == Some(input));
            let most = if values.end == 4 { 40_000 } else { 110_000 };
            assert!(block.len() < most, "{} bytes for {values:?}", block.len());
        }
    }
}
