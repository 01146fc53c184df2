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

/// Fills `keys` with the strings that `offsets` marks out in `data`, padded with zeros and with their
/// lengths in the last byte. Each must be shorter than a key.
#[cfg(feature = "parquet")]
#[allow(unsafe_code)]
#[inline(always)]
pub(crate) fn load_keys<const N: usize>(offsets: &[u32], data: &[u8], keys: &mut [[u64; N]]) {
    // The remainder shows the compiler that a length is below the size of a key.
    let spans = offsets.iter().zip(&offsets[1..]);
    let spans =
        spans.map(|(start, end)| (*start as usize, end.wrapping_sub(*start) as usize % (8 * N)));
    let with_len = |mut key: [u64; N], len: usize| {
        key[N - 1] |= (len as u64) << 56;
        key
    };
    if offsets.iter().copied().fold(0, u32::max) as usize + 8 * N > data.len() {
        for (key, (start, len)) in keys.iter_mut().zip(spans) {
            *key = with_len(load_words(data, start, len), len);
        }
        return;
    }
    for (key, (start, len)) in keys.iter_mut().zip(spans) {
        // SAFETY: `data` has a whole key's bytes after the greatest offset.
        let bytes = unsafe { data.get_unchecked(start..start + 8 * N) };
        *key = with_len(load_words(bytes, 0, len), len);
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
            #[cfg(feature = "parquet")]
            for pair in offsets.windows(2).filter(|pair| pair[1] - pair[0] < 32) {
                let mut keys = [[0; 4]];
                load_keys(pair, &data, &mut keys);
                let mut expected = pad(&data[pair[0] as usize..pair[1] as usize]);
                expected[31] = (pair[1] - pair[0]) as u8;
                assert_eq!(keys[0].map(u64::to_le_bytes).as_flattened(), expected);
            }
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
