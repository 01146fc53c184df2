//! Loads and copies short strings in whole words, reading past their ends where that is in bounds.

/// The string at `start` as `N` little-endian words, cut or padded with zeros. `N` is at most 4.
#[inline(always)]
pub(crate) fn load_words<const N: usize>(data: &[u8], start: usize, len: usize) -> [u64; N] {
    static MASKS: [[u8; 32]; 2] = [[0xff; 32], [0; 32]];
    let word = |bytes: &[u8], index: usize| {
        bytemuck::pod_read_unaligned::<u64>(&bytes[8 * index..][..8]).to_le()
    };
    let len = len.min(8 * N);
    let Some(bytes) = data.get(start..start + 8 * N) else {
        let padded = pad(&data[start..start + len]);
        return std::array::from_fn(|index| word(&padded, index));
    };
    let mask = &MASKS.as_flattened()[32 - len..];
    std::array::from_fn(|index| word(bytes, index) & word(mask, index))
}

#[cold]
fn pad(bytes: &[u8]) -> [u8; 32] {
    let mut padded = [0; 32];
    padded[..bytes.len()].copy_from_slice(bytes);
    padded
}

/// A string shorter than `N` words, padded with zeros and with its length in the last byte.
#[cfg(feature = "parquet")]
#[inline(always)]
pub(crate) fn load_key<const N: usize>(data: &[u8], start: usize, len: usize) -> [u64; N] {
    let mut key = load_words::<N>(data, start, len);
    key[N - 1] |= (len as u64) << 56;
    key
}

/// Fills `out` with what `map` gives for the [key](load_key) of each string that `offsets` marks out.
#[cfg(feature = "parquet")]
#[allow(unsafe_code)]
#[inline(always)]
pub(crate) fn map_keys<const N: usize>(
    offsets: &[u32],
    data: &[u8],
    out: &mut [u32],
    map: impl Fn([u64; N]) -> u32,
) {
    let spans = offsets.iter().zip(&offsets[1..]);
    let spans = spans.map(|(start, end)| (*start, end.wrapping_sub(*start)));
    let Some((_, first_len)) = spans.clone().next() else {
        return;
    };
    let (last_start, other_lens) = spans.clone().fold((0, 0), |(last, other), (start, len)| {
        (start.max(last), other | (len ^ first_len))
    });
    let items = out.iter_mut().zip(spans);
    if last_start as usize + 8 * N > data.len() {
        for (out, (start, len)) in items {
            *out = map(load_key(data, start as usize, len as usize));
        }
        return;
    }
    let key = |start: u32, len: u32| {
        // SAFETY: `start` is one of `spans`, and `data` has a key's bytes after the last of those.
        let bytes = unsafe { data.get_unchecked(start as usize..start as usize + 8 * N) };
        // The remainder shows the compiler that a length is below the size of a key.
        load_key(bytes, 0, len as usize % (8 * N))
    };
    // Codes tend to have one length, and then share their masks.
    if other_lens == 0 {
        for (out, (start, _)) in items {
            *out = map(key(start, first_len));
        }
    } else {
        for (out, (start, len)) in items {
            *out = map(key(start, len));
        }
    }
}

/// Appends each string that `offsets` marks out in `data`, after its length in four bytes.
#[allow(unsafe_code)]
pub(crate) fn append_with_lengths(offsets: &[u32], data: &[u8], out: &mut Vec<u8>) {
    const BLOCK: usize = 64;
    let [first, ends @ ..] = offsets else { return };
    let (first, last) = (*first as usize, offsets[ends.len()] as usize);
    out.reserve(data[first..last].len() + 4 * ends.len() + BLOCK);
    let (room, mut at) = (out.as_mut_ptr(), out.len());
    let mut start = first;
    for end in ends {
        let end = *end as usize;
        assert!(start <= end && end <= last);
        let len = end - start;
        // SAFETY: the offsets so far ascend from `first` to at most `last`, so the string lies in
        // `data`, and the output stays in the room reserved, which has a block to spare. A whole
        // block is read only where `data` has one.
        unsafe {
            let (from, to) = (data.as_ptr().add(start), room.add(at + 4));
            room.add(at)
                .cast::<[u8; 4]>()
                .write((len as u32).to_le_bytes());
            if len <= BLOCK && start + BLOCK <= data.len() {
                to.copy_from_nonoverlapping(from, BLOCK);
            } else {
                to.copy_from_nonoverlapping(from, len);
            }
        }
        (start, at) = (end, at + 4 + len);
    }
    // SAFETY: the loop wrote every byte up to `at`.
    unsafe { out.set_len(at) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(feature = "parquet")]
    #[test]
    fn keys_hold_strings_of_one_length_or_many_up_to_the_end_of_the_data() {
        let mut rng = fastrand::Rng::with_seed(6);
        for (lens, spare) in [(3..4, 0), (3..4, 16), (0..16, 0), (0..16, 16)] {
            let (mut offsets, mut data, mut expected) = (vec![0], Vec::new(), Vec::new());
            for _ in 0..50 {
                let string: Vec<_> = (0..rng.usize(lens.clone())).map(|_| rng.u8(1..)).collect();
                let mut key = pad(&string)[..16].to_vec();
                key[15] = string.len() as u8;
                expected.push(key);
                data.extend(string);
                offsets.push(data.len() as u32);
            }
            data.resize(data.len() + spare, 0xff);
            let position = |key: &[u8]| expected.iter().position(|it| it == key).unwrap() as u32;
            let mut found = vec![u32::MAX; 50];
            map_keys::<2>(&offsets, &data, &mut found, |key| {
                position(key.map(u64::to_le_bytes).as_flattened())
            });
            assert!(
                found
                    .into_iter()
                    .eq(expected.iter().map(|key| position(key)))
            );
        }
    }

    #[test]
    fn word_loads_and_block_copies_agree_with_plain_ones() {
        let mut rng = fastrand::Rng::with_seed(5);
        for count in 0..40 {
            let (mut offsets, mut data, mut expected) = (vec![2], vec![1, 1], vec![9]);
            for _ in 0..count {
                let string: Vec<_> = (0..rng.usize(..3 * count)).map(|_| rng.u8(1..)).collect();
                expected.extend((string.len() as u32).to_le_bytes().iter().chain(&string));
                data.extend(string);
                offsets.push(data.len() as u32);
            }
            let mut out = vec![9];
            append_with_lengths(&offsets, &data, &mut out);
            assert_eq!(out, expected);
            for pair in offsets.windows(2) {
                let string = &data[pair[0] as usize..pair[1] as usize];
                let words = load_words::<4>(&data, pair[0] as usize, string.len());
                assert_eq!(
                    words.map(u64::to_le_bytes).as_flattened(),
                    pad(&string[..string.len().min(32)])
                );
            }
        }
    }
}
