//! Makes Arrow's views of byte arrays.

use arrow_buffer::{Buffer, MutableBuffer};

use super::prefetch::prefetch_output;

/// The longest value that lies inside its view.
pub(super) const INLINE: usize = 12;

/// Why byte arrays have no views.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    PastTheEnd,
    NotUtf8,
}

/// For each length, the bits of a length and the value after it that its view keeps.
static KEPT: [u128; INLINE + 2] = {
    let mut masks = [u64::MAX as u128; INLINE + 2];
    let mut len = 0;
    while len <= INLINE {
        masks[len] = u128::MAX >> (8 * (INLINE - len));
        len += 1;
    }
    masks
};

/// Appends views of the `count` values from `start` on in `data`, each after its 4-byte length,
/// and gives their end. The views name `data` as buffer number `buffer`.
pub(crate) fn parse_views(
    data: &[u8],
    start: usize,
    count: usize,
    buffer: u32,
    text: bool,
    out: &mut MutableBuffer,
) -> Result<usize, Flaw> {
    if count > data.len().saturating_sub(start) / 4 || data.len() > i32::MAX as usize {
        return Err(Flaw::PastTheEnd);
    }
    let check = |bytes: &[u8]| match text && simdutf8::basic::from_utf8(bytes).is_err() {
        true => Err(Flaw::NotUtf8),
        false => Ok(()),
    };
    out.reserve(count * 16);
    let (first, views) = (out.len(), out.as_mut_ptr());
    let (mut at, mut unchecked) = (start, start);
    for index in 0..count {
        // A length and the 12 bytes after it are laid out just as a view is.
        let head = match data.get(at..at + 16) {
            Some(head) => bytemuck::pod_read_unaligned(head),
            None => padded(data.get(at..).unwrap_or_default()),
        };
        let (len, value) = (head as u32 as usize, at + 4);
        // A length under 128 is four ASCII bytes, so the text on both sides is checked as one.
        if len >= 128 {
            check(
                data.get(unchecked..at)
                    .filter(|_| len <= data.len())
                    .ok_or(Flaw::PastTheEnd)?,
            )?;
            unchecked = value;
        }
        let place = if len > INLINE {
            u64::from(buffer) | (value as u64) << 32
        } else {
            0
        };
        prefetch_output(views.wrapping_add(first + index * 16));
        let view = head & KEPT[len.min(INLINE + 1)] | u128::from(place) << 64;
        // SAFETY: room for `count` views was reserved.
        unsafe {
            views
                .add(first + index * 16)
                .cast::<u128>()
                .write_unaligned(view)
        };
        at = value + len;
    }
    check(data.get(unchecked..at).ok_or(Flaw::PastTheEnd)?)?;
    // SAFETY: all `count` views were written.
    unsafe { out.set_len(first + count * 16) };
    Ok(at)
}

#[cold]
fn padded(bytes: &[u8]) -> u128 {
    bytes
        .iter()
        .rev()
        .fold(0, |wide, byte| wide << 8 | u128::from(*byte))
}

#[inline]
pub(crate) fn view_len(view: &[u8; 16]) -> usize {
    u128::from_le_bytes(*view) as u32 as usize
}

pub(crate) fn view_value<'a>(view: &'a [u8; 16], buffers: &'a [Buffer]) -> &'a [u8] {
    let [len, _, buffer, offset] = bytemuck::cast::<_, [u32; 4]>(*view).map(|it| it as usize);
    match len {
        0..=INLINE => &view[4..][..len],
        _ => &buffers[buffer][offset..][..len],
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{StringArray, StringViewArray};

    use super::*;
    use crate::kernel::flatten::{flatten, flatten_keys};

    fn plain<'a>(values: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
        values
            .into_iter()
            .flat_map(|value| [&(value.len() as u32).to_le_bytes(), value].concat())
            .collect()
    }

    #[test]
    fn views_and_offsets_hold_the_values() {
        for most_letters in [1, 6, 7, 16, 17, 200] {
            check_values_of(most_letters);
        }
    }

    fn check_values_of(most_letters: usize) {
        let mut rng = fastrand::Rng::with_seed(5);
        let text = |_| {
            (0..rng.usize(..=most_letters) >> rng.usize(..3))
                .map(|_| rng.char('a'..'ā'))
                .collect()
        };
        let values: Vec<String> = (0..500).map(text).collect();
        let data = plain(values.iter().map(String::as_bytes));
        let mut views = MutableBuffer::new(0);
        let middle = parse_views(&data, 0, 123, 0, true, &mut views).unwrap();
        assert_eq!(
            parse_views(&data, middle, 377, 0, true, &mut views),
            Ok(data.len())
        );
        let buffers = vec![Buffer::from_vec(data)];
        let (offsets, bytes) = flatten::<i32>(views.as_chunks().0, &buffers).unwrap();
        let expected = StringArray::from(values.clone());
        assert_eq!(
            (&offsets[..], &bytes[..]),
            (expected.value_offsets(), expected.value_data())
        );
        let keys: Vec<u32> = (0..900).map(|_| rng.u32(..520)).collect();
        let looked_up = keys.iter().map(|key| &values[499.min(*key as usize)]);
        let expected = StringArray::from_iter_values(looked_up);
        let (offsets, bytes) = flatten_keys::<i32>(views.as_chunks().0, &buffers, &keys).unwrap();
        assert_eq!(
            (&offsets[..], &bytes[..]),
            (expected.value_offsets(), expected.value_data())
        );
        let checked = StringViewArray::try_new(Buffer::from(views).into(), buffers, None).unwrap();
        assert_eq!(checked, StringViewArray::from(values));
    }

    #[test]
    fn flaws_are_found() {
        let parse =
            |data: &[u8], count| parse_views(data, 0, count, 0, true, &mut MutableBuffer::new(0));
        assert_eq!(
            parse(&plain([&b"\xc3"[..], b"\xa9"]), 2),
            Err(Flaw::NotUtf8)
        );
        // The next length starts with the byte that would complete the letter.
        assert_eq!(
            parse(&plain([&b"\xc3"[..], &[b'a'; 0xa9]]), 2),
            Err(Flaw::NotUtf8)
        );
        let whole = plain([&b"one"[..], &[b'a'; 200], b"three"]);
        for cut in 0..whole.len() {
            assert_eq!(parse(&whole[..cut], 3), Err(Flaw::PastTheEnd));
        }
    }
}
