//! Builds view arrays from untrusted buffers, in time linear in their size however views overlap.

#![allow(unsafe_code)]

use std::ops::Range;

use arrow_array::GenericByteViewArray;
use arrow_array::types::ByteViewType;
use arrow_buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow_data::{ByteView, MAX_INLINE_VIEW_LEN};

use super::utf8::is_boundary;
use crate::error::{Result, error};

/// Like `GenericByteViewArray::try_new`, but faster. Views under a null must be sound too.
pub(crate) fn view_array<T: ByteViewType>(
    views: ScalarBuffer<u128>,
    buffers: Vec<Buffer>,
    nulls: Option<NullBuffer>,
) -> Result<GenericByteViewArray<T>> {
    if nulls
        .as_ref()
        .is_some_and(|nulls| nulls.len() != views.len())
    {
        return Err(error!(
            Corrupt,
            "the validity bitmap is not {} values long",
            views.len()
        ));
    }
    let data: Vec<_> = buffers
        .iter()
        .map(|bytes| Data::new(bytes, T::IS_UTF8))
        .collect();
    for view in views.iter() {
        let checked = match *view as u32 {
            0..=MAX_INLINE_VIEW_LEN => check_inline(*view, T::IS_UTF8),
            _ => check_long(ByteView::from(*view), &data),
        };
        checked.map_err(|fault| error!(Corrupt, "{fault}"))?;
    }
    // SAFETY: the lengths agree, and each view is in bounds, has its prefix and is UTF-8 if it must be.
    Ok(unsafe { GenericByteViewArray::new_unchecked(views, buffers.into(), nulls) })
}

const NOT_UTF8: &str = "a string is not valid UTF-8";

#[inline]
fn check_inline(view: u128, is_text: bool) -> Result<(), &'static str> {
    const HIGH_BITS: u128 = u128::from_le_bytes([0x80; 16]);
    let (len, content) = (view as u32 as usize, view >> 32);
    if content >> (8 * len) != 0 {
        return Err("a short view is not padded with zeros");
    }
    if is_text && content & HIGH_BITS != 0 && str::from_utf8(&content.to_le_bytes()[..len]).is_err()
    {
        return Err(NOT_UTF8);
    }
    Ok(())
}

#[inline]
fn check_long(view: ByteView, data: &[Data<'_>]) -> Result<(), &'static str> {
    let start = view.offset as usize;
    let range = start..start.saturating_add(view.length as usize);
    let data = data
        .get(view.buffer_index as usize)
        .ok_or("a view names a buffer that is not there")?;
    let bytes = data
        .bytes
        .get(range.clone())
        .ok_or("a view reaches past its buffer")?;
    if !bytes.starts_with(&view.prefix.to_le_bytes()) {
        return Err("a view's prefix differs from its value");
    }
    if data.accepts(range) {
        Ok(())
    } else {
        Err(NOT_UTF8)
    }
}

struct Data<'a> {
    bytes: &'a [u8],
    /// The runs that are not UTF-8, which is allowed between values. `None` if any range will do.
    gaps: Option<Vec<Range<usize>>>,
}

impl<'a> Data<'a> {
    fn new(bytes: &'a [u8], is_text: bool) -> Self {
        Self {
            bytes,
            gaps: (is_text && !bytes.is_ascii()).then(|| gaps(bytes)),
        }
    }

    #[inline]
    fn accepts(&self, range: Range<usize>) -> bool {
        let Some(gaps) = &self.gaps else {
            return true;
        };
        let next_gap = gaps.get(gaps.partition_point(|gap| gap.end <= range.start));
        let text = &self.bytes[..next_gap.map_or(self.bytes.len(), |gap| gap.start)];
        range.end <= text.len() && is_boundary(text, range.start) && is_boundary(text, range.end)
    }
}

fn gaps(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut gaps: Vec<Range<usize>> = Vec::new();
    if simdutf8::basic::from_utf8(bytes).is_ok() {
        return gaps;
    }
    let mut end = 0;
    for chunk in bytes.utf8_chunks() {
        let start = end + chunk.valid().len();
        end = start + chunk.invalid().len();
        match gaps.last_mut() {
            _ if start == end => {}
            // No long view fits between gaps this close.
            Some(last) if start - last.end <= MAX_INLINE_VIEW_LEN as usize => last.end = end,
            _ => gaps.push(start..end),
        }
    }
    gaps
}

#[cfg(test)]
mod tests {
    use arrow_array::StringViewArray;
    use arrow_array::builder::make_view;
    use arrow_array::types::StringViewType;

    use super::*;

    #[test]
    fn accepts_just_the_views_that_arrow_accepts() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces: [&[u8]; 7] = [
            b"abcdefg",
            b"hi",
            "é".as_bytes(),
            "日本語".as_bytes(),
            "🦀".as_bytes(),
            b"\x80",
            b"\xe6\x97",
        ];
        for round in 0..60 {
            let kinds = if round % 2 == 0 { 5 } else { 7 };
            let bytes: Vec<u8> = (0..14)
                .flat_map(|_| pieces[random.usize(..kinds)])
                .copied()
                .collect();
            for start in 0..bytes.len() {
                for end in start..=bytes.len() {
                    let views =
                        ScalarBuffer::from(vec![make_view(&bytes[start..end], 0, start as u32)]);
                    let buffers = vec![Buffer::from(&bytes[..])];
                    let theirs = StringViewArray::try_new(views.clone(), buffers.clone(), None);
                    let ours = view_array::<StringViewType>(views, buffers, None);
                    assert_eq!(ours.is_ok(), theirs.is_ok(), "{:?}", &bytes[start..end]);
                }
            }
        }
    }
}
