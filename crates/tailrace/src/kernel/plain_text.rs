//! Finds the bytes that keep a string from being written as it is. The loops have no early exit, so
//! that they compile to vector code.

/// A short string, and whatever follows it in its buffer.
pub(crate) type Window = [u8; 2 * STEP];

const STEP: usize = 32;

/// Whether any of the first `len` bytes of `chunk` is special.
#[inline(always)]
fn any_among(chunk: &[u8; STEP], len: usize, is_special: impl Fn(u8) -> bool) -> bool {
    const MASKS: [[u8; STEP]; 2] = [[0xff; STEP], [0; STEP]];
    let mask = &MASKS.as_flattened()[STEP - len.min(STEP)..][..STEP];
    let mut found = 0;
    for at in 0..STEP {
        found |= mask[at] & 0u8.wrapping_sub(is_special(chunk[at]).into());
    }
    found != 0
}

/// Copies at least `len` bytes of `window`, and returns whether none of those is special.
#[inline(always)]
pub(crate) fn copy_if_plain(
    window: &Window,
    len: usize,
    out: &mut [u8],
    is_special: impl Fn(u8) -> bool + Copy,
) -> bool {
    let (chunks, _) = window.as_chunks::<STEP>();
    out[..STEP].copy_from_slice(&chunks[0]);
    if any_among(&chunks[0], len, is_special) {
        return false;
    }
    if len <= STEP {
        return true;
    }
    out[STEP..2 * STEP].copy_from_slice(&chunks[1]);
    len <= 2 * STEP && !any_among(&chunks[1], len - STEP, is_special)
}

/// The position of the first special byte.
#[inline(always)]
pub(crate) fn find(text: &[u8], is_special: impl Fn(u8) -> bool + Copy) -> Option<usize> {
    let (chunks, _) = text.as_chunks::<16>();
    let is_plain = |chunk: &&[u8; 16]| {
        !chunk
            .iter()
            .fold(false, |any, byte| any | is_special(*byte))
    };
    let start = 16 * chunks.iter().take_while(is_plain).count();
    let found = text[start..].iter().position(|byte| is_special(*byte));
    found.map(|at| start + at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_special_byte_counts_only_inside_the_string() {
        for (len, at) in (0..70).flat_map(|len| (0..64).map(move |at| (len, at))) {
            let (mut window, mut out) = ([b'a'; 64], [0; 64]);
            window[at] = b',';
            let is_plain = copy_if_plain(&window, len, &mut out, |byte| byte == b',');
            assert_eq!(is_plain, len <= at);
            assert!(!is_plain || out[..len] == window[..len]);
            let found = find(&window[..len.min(64)], |byte| byte == b',');
            assert_eq!(found, (at < len).then_some(at));
        }
    }
}
