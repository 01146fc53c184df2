//! Drops the unreferenced values of views, list views and dense unions, whose rows may point
//! anywhere in their buffers or children.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, GenericListViewArray, OffsetSizeTrait, UInt64Array, UnionArray,
};
use arrow_buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow_data::{ByteView, MAX_INLINE_VIEW_LEN};
use arrow_schema::UnionFields;

use crate::error::{Error, ErrorKind, Result};

/// The smallest range that covers some ranges, and the sum of their lengths.
#[derive(Clone, Default)]
struct Extent {
    span: Range<usize>,
    total: usize,
}

impl Extent {
    #[inline]
    fn add(&mut self, range: Range<usize>) {
        let start = if self.total == 0 {
            range.start
        } else {
            self.span.start.min(range.start)
        };
        self.total += range.len();
        self.span = start..self.span.end.max(range.end);
    }
}

/// Returns views and data buffers for the same values, without unreferenced bytes and with zeroed
/// views under nulls. Data is copied only if slicing the buffers is not enough.
pub(super) fn compact_views(
    views: &ScalarBuffer<u128>,
    buffers: &[Buffer],
    nulls: Option<&NullBuffer>,
) -> (ScalarBuffer<u128>, Vec<Buffer>) {
    let is_long = |view: u128| view as u32 > MAX_INLINE_VIEW_LEN;
    let views = match nulls {
        Some(nulls)
            if views
                .iter()
                .zip(nulls)
                .any(|(view, valid)| !valid && *view != 0) =>
        {
            views
                .iter()
                .zip(nulls)
                .map(|(view, valid)| if valid { *view } else { 0 })
                .collect()
        }
        _ => views.clone(),
    };
    let mut used = vec![Extent::default(); buffers.len()];
    for view in views
        .iter()
        .filter(|view| is_long(**view))
        .map(|view| ByteView::from(*view))
    {
        used[view.buffer_index as usize].add(bytes_of(view));
    }
    let total: usize = used.iter().map(|used| used.total).sum();
    let spanned: usize = used.iter().map(|used| used.span.len()).sum();
    let map_long = |change: &mut dyn FnMut(ByteView) -> ByteView| {
        views
            .iter()
            .map(|view| {
                if is_long(*view) {
                    change((*view).into()).as_u128()
                } else {
                    *view
                }
            })
            .collect()
    };
    if spanned > total || used.iter().any(|used| used.span.len() > MAX_VIEW_BYTES) {
        let mut full = Vec::new();
        let mut open = Vec::with_capacity(total.min(MAX_VIEW_BYTES));
        let views = map_long(&mut |view| {
            if open.len() + view.length as usize > MAX_VIEW_BYTES {
                full.push(Buffer::from_vec(std::mem::take(&mut open)));
            }
            let moved = view
                .with_buffer_index(full.len() as u32)
                .with_offset(open.len() as u32);
            open.extend_from_slice(&buffers[view.buffer_index as usize][bytes_of(view)]);
            moved
        });
        full.push(Buffer::from_vec(open));
        return (views, full);
    }
    let mut kept = Vec::new();
    let mut new_indices = Vec::new();
    let mut needs_rewrite = false;
    for (index, (buffer, Extent { span, total })) in buffers.iter().zip(&used).enumerate() {
        new_indices.push(kept.len() as u32);
        if *total > 0 {
            needs_rewrite |= span.start > 0 || index != kept.len();
            kept.push(buffer.slice_with_length(span.start, span.len()));
        }
    }
    if !needs_rewrite {
        return (views, kept);
    }
    let views = map_long(&mut |view| {
        let index = view.buffer_index as usize;
        view.with_buffer_index(new_indices[index])
            .with_offset(view.offset - used[index].span.start as u32)
    });
    (views, kept)
}

/// A view's offset is a signed 32-bit integer (Columnar Format, "Variable-size Binary View
/// Layout").
const MAX_VIEW_BYTES: usize = i32::MAX as usize;

fn bytes_of(view: ByteView) -> Range<usize> {
    view.offset as usize..view.offset as usize + view.length as usize
}

/// The offsets, sizes and values for `rows` of a list view.
pub(super) fn compact_list_view<O: OffsetSizeTrait>(
    list: &GenericListViewArray<O>,
    rows: Range<usize>,
) -> Result<(Vec<O>, Vec<O>, ArrayRef)> {
    let items = rows.map(|row| {
        let start = list.offsets()[row].as_usize();
        let size = if list.is_valid(row) {
            list.sizes()[row].as_usize()
        } else {
            0
        };
        start..start + size
    });
    let mut used = Extent::default();
    items
        .clone()
        .filter(|items| !items.is_empty())
        .for_each(|items| used.add(items));
    let sizes = items
        .clone()
        .map(|items| O::usize_as(items.len()))
        .collect();
    if used.span.len() <= used.total {
        let moved = |items: Range<usize>| {
            if items.is_empty() {
                0
            } else {
                items.start - used.span.start
            }
        };
        let offsets = items.map(moved).map(O::usize_as).collect();
        return Ok((
            offsets,
            sizes,
            list.values().slice(used.span.start, used.span.len()),
        ));
    }
    let mut positions = Vec::with_capacity(used.total);
    let offsets = items.map(|items| {
        let offset = O::usize_as(positions.len());
        positions.extend(items.map(|item| item as u64));
        offset
    });
    Ok((offsets.collect(), sizes, gather(list.values(), positions)?))
}

/// The offsets and children for `rows` of a dense union.
pub(super) fn compact_dense_union(
    union: &UnionArray,
    fields: &UnionFields,
    rows: Range<usize>,
) -> Result<(Vec<i32>, Vec<ArrayRef>)> {
    let ids = fields
        .iter()
        .map(|(id, _)| id as usize + 1)
        .max()
        .unwrap_or(0);
    let mut positions = vec![Vec::new(); ids];
    let offsets = rows.map(|row| {
        let positions = &mut positions[union.type_id(row) as usize];
        positions.push(union.value_offset(row) as u64);
        positions.len() as i32 - 1
    });
    let offsets = offsets.collect();
    let children = fields
        .iter()
        .map(|(id, _)| gather(union.child(id), std::mem::take(&mut positions[id as usize])));
    Ok((offsets, children.collect::<Result<_>>()?))
}

/// The values at `positions`. Consecutive positions give a slice instead of a copy.
pub(super) fn gather(values: &ArrayRef, positions: Vec<u64>) -> Result<ArrayRef> {
    if positions.is_sorted_by(|a, b| a + 1 == *b) {
        let start = positions.first().map_or(0, |first| *first as usize);
        return Ok(if positions.len() == values.len() {
            Arc::clone(values)
        } else {
            values.slice(start, positions.len())
        });
    }
    let taken = arrow_select::take::take(values, &UInt64Array::from(positions), None);
    taken.map_err(|cause| Error::wrap(ErrorKind::Value, cause))
}
