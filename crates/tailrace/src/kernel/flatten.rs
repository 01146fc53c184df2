//! Turns views of byte arrays into offsets and data.

use std::borrow::Cow;
use std::hint::select_unpredictable;

use arrow_buffer::{ArrowNativeType, Buffer};

use super::byte_arrays::{INLINE, view_len};
use super::cpu::vectorised;
use super::prefetch::prefetch_output;

type View = [u8; 16];

/// The most bytes that are copied for a short value. The next value overwrites the excess.
const MAX_BLOCK: usize = 64;

/// The offsets and data of the values of `views`, unless they are too long for `O`.
pub(crate) fn flatten<O: ArrowNativeType>(
    views: &[View],
    buffers: &[Buffer],
) -> Option<(Vec<O>, Vec<u8>)> {
    flatten_at(views, buffers, 0..views.len())
}

/// The same for the views that `keys` point at. A key past the last view points at that one.
pub(crate) fn flatten_keys<O: ArrowNativeType>(
    views: &[View],
    buffers: &[Buffer],
    keys: &[u32],
) -> Option<(Vec<O>, Vec<u8>)> {
    let last = views.len().checked_sub(1)?;
    flatten_at(
        views,
        buffers,
        keys.iter().map(move |key| last.min(*key as usize)),
    )
}

/// A clone of `places` gives the same places.
#[inline(always)]
fn flatten_at<O: ArrowNativeType>(
    views: &[View],
    buffers: &[Buffer],
    places: impl ExactSizeIterator<Item = usize> + Clone,
) -> Option<(Vec<O>, Vec<u8>)> {
    let (count, mut total, mut longest) = (places.len(), 0, 0);
    let mut offsets = Vec::with_capacity(count + 1);
    offsets.push(O::usize_as(0));
    for (end, place) in offsets.spare_capacity_mut().iter_mut().zip(places.clone()) {
        let len = view_len(&views[place]);
        (total, longest) = (total + len, longest.max(len));
        prefetch_output(end.as_ptr().cast());
        end.write(O::usize_as(total));
    }
    // SAFETY: an end was written for each place.
    unsafe { offsets.set_len(count + 1) };
    O::from_usize(total)?;
    let mut data = Vec::<u8>::with_capacity(total + MAX_BLOCK);
    let room = data.as_mut_ptr();
    // SAFETY: the lengths add up to `total`, and there is room for a block after that. Each value is
    // written where the one before it ended.
    unsafe {
        vectorised(
            #[inline(always)]
            || match longest {
                0..=INLINE => copy_inline(views, places, room),
                13..=32 => copy_values::<32>(views, buffers, places, room),
                _ => copy_values::<MAX_BLOCK>(views, buffers, places, room),
            },
        );
        data.set_len(total);
    }
    Some((offsets, data))
}

/// # Safety
///
/// No value may be longer than 12 bytes, and `target` must have room for them all and 12 bytes more.
#[inline(always)]
unsafe fn copy_inline(views: &[View], places: impl Iterator<Item = usize>, mut target: *mut u8) {
    for view in places.map(|place| &views[place]) {
        // SAFETY: the caller gives room for 12 bytes from the start of each value.
        unsafe {
            target.copy_from_nonoverlapping(view[4..].as_ptr(), INLINE);
            target = target.add(view_len(view));
        }
    }
}

/// # Safety
///
/// `target` must have room for the values and `BLOCK` bytes more.
#[inline(always)]
unsafe fn copy_values<const BLOCK: usize>(
    views: &[View],
    buffers: &[Buffer],
    places: impl Iterator<Item = usize>,
    mut target: *mut u8,
) {
    let all = std::iter::once(views.as_flattened()).chain(buffers.iter().map(Buffer::as_slice));
    let padded: Vec<_> = all.map(padded_if_small).collect();
    let sources: Vec<&[u8]> = padded.iter().map(AsRef::as_ref).collect();
    for place in places {
        let [len, _, buffer, offset] =
            bytemuck::cast::<_, [u32; 4]>(views[place]).map(|it| it as usize);
        let source = sources[select_unpredictable(len > INLINE, buffer + 1, 0)];
        let start = select_unpredictable(len > INLINE, offset, place * 16 + 4);
        prefetch_output(target);
        // SAFETY: the caller gives room for a block from the start of each value, and for all of it.
        unsafe {
            match source.get(start..start + BLOCK) {
                Some(block) if len <= BLOCK => {
                    target.copy_from_nonoverlapping(block.as_ptr(), BLOCK)
                }
                _ => target.copy_from_nonoverlapping(source[start..][..len].as_ptr(), len),
            }
            target = target.add(len);
        }
    }
}

/// In a small dictionary, few entries would have a whole block after their start.
fn padded_if_small(bytes: &[u8]) -> Cow<'_, [u8]> {
    match bytes.len() < 32 * MAX_BLOCK {
        true => [bytes, &[0; MAX_BLOCK]].concat().into(),
        false => bytes.into(),
    }
}
