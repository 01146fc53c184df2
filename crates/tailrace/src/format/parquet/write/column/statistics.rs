//! Finds the min/max statistics and the counts of pages, and merges them for chunks and files.

use std::cmp::Ordering;

use super::extreme_entries::ExtremeEntries;
use crate::format::parquet::encoding::values::{Values, even_spans, spans};
use crate::format::parquet::metadata::statistics::Statistics;
use crate::format::parquet::metadata::types::{ColumnType, LogicalType, PhysicalType, SortOrder};
use crate::format::parquet::write::dictionary::builder::IntegerRange;
use crate::kernel::extremes::{float_extremes, integer_extremes};
use crate::kernel::strings::load_words;

/// A fixed-length value cannot be truncated, so a longer one than this gets no min or max.
const MAX_FIXED_BOUND: usize = 1024;

/// A min or max value, plain-encoded but without a length prefix.
#[derive(Clone)]
pub(crate) struct PlainBound {
    pub(crate) bytes: Vec<u8>,
    pub(crate) exact: bool,
}

#[derive(Clone, Default)]
pub(crate) struct ColumnStats {
    /// Values, nulls and empty lists.
    pub(crate) slots: u64,
    pub(crate) nulls: u64,
    pub(crate) nans: u64,
    /// The min and the max.
    pub(crate) bounds: Option<[PlainBound; 2]>,
}

impl ColumnStats {
    /// The min and max, unless there is a NaN. `parquet.thrift` lets them ignore NaNs, but engines
    /// then skip rows that `!=`, `is_nan` or an order with NaN on top would keep.
    pub(crate) fn enclosing_bounds(&self) -> Option<&[PlainBound; 2]> {
        self.bounds.as_ref().filter(|_| self.nans == 0)
    }

    pub(crate) fn for_footer(&self, column_type: &ColumnType) -> Statistics<'_> {
        let bounds = self.enclosing_bounds();
        Statistics {
            null_count: Some(self.nulls),
            max_value: bounds.map(|[_, max]| &max.bytes[..]),
            min_value: bounds.map(|[min, _]| &min.bytes[..]),
            is_max_value_exact: bounds.map(|[_, max]| max.exact),
            is_min_value_exact: bounds.map(|[min, _]| min.exact),
            nan_count: (column_type.sort_order() == SortOrder::Float).then_some(self.nans),
            ..Statistics::default()
        }
    }

    pub(crate) fn merge(&mut self, other: &Self, column_type: &ColumnType) {
        self.slots += other.slots;
        self.nulls += other.nulls;
        self.nans += other.nans;
        match (&mut self.bounds, &other.bounds) {
            (Some(ours), Some(theirs)) => {
                for ((ours, theirs), beyond) in ours
                    .iter_mut()
                    .zip(theirs)
                    .zip([Ordering::Less, Ordering::Greater])
                {
                    match compare(&theirs.bytes, &ours.bytes, column_type) {
                        Ordering::Equal => ours.exact |= theirs.exact,
                        order if order == beyond => ours.clone_from(theirs),
                        _ => {}
                    }
                }
            }
            (None, theirs) => self.bounds.clone_from(theirs),
            (_, None) => {}
        }
    }
}

/// Compares two plain-encoded values in the sort order of their type.
pub(crate) fn compare(a: &[u8], b: &[u8], column_type: &ColumnType) -> Ordering {
    match (column_type.physical, column_type.sort_order()) {
        (
            PhysicalType::ByteArray | PhysicalType::FixedLenByteArray(_),
            SortOrder::Unsigned | SortOrder::Undefined,
        ) => a.cmp(b),
        (PhysicalType::FixedLenByteArray(_), SortOrder::Signed) => {
            (a[0] as i8, &a[1..]).cmp(&(b[0] as i8, &b[1..]))
        }
        (_, order) => {
            const SIGN: u64 = 1 << 63;
            let rank = |bytes: &[u8]| {
                let bits = load_words::<1>(bytes, 0, bytes.len())[0] << (64 - 8 * bytes.len());
                match order {
                    SortOrder::Float if bits & SIGN != 0 => !bits,
                    SortOrder::Float | SortOrder::Signed => bits ^ SIGN,
                    _ => bits,
                }
            };
            rank(a).cmp(&rank(b))
        }
    }
}

/// What one pass over a page's values found.
#[derive(Default)]
pub(crate) struct PageStats {
    pub(crate) bounds: Option<[PlainBound; 2]>,
    pub(crate) nans: usize,
    /// Set for integers.
    pub(crate) range: Option<IntegerRange>,
}

impl PageStats {
    /// The min and max of strings and binaries are truncated to `limit` bytes.
    pub(crate) fn of(values: &Values<'_>, column_type: &ColumnType, limit: usize) -> Self {
        match (values, column_type.sort_order()) {
            (_, SortOrder::Undefined) => Self::default(),
            (Values::Bits32(words), SortOrder::Signed) => {
                integers::<i32>(bytemuck::cast_slice(words))
            }
            (Values::Bits32(words), SortOrder::Unsigned) => integers(words),
            (Values::Bits32(words), SortOrder::Float) => floats::<f32>(bytemuck::cast_slice(words)),
            (Values::Bits64(words), SortOrder::Signed) => {
                integers::<i64>(bytemuck::cast_slice(words))
            }
            (Values::Bits64(words), SortOrder::Unsigned) => integers(words),
            (Values::Bits64(words), SortOrder::Float) => floats::<f64>(bytemuck::cast_slice(words)),
            (Values::Fixed { data, .. }, SortOrder::Float) => half_floats(data),
            (Values::Fixed { width: 1, data }, SortOrder::Unsigned) => integers(data),
            (Values::Fixed { width, data }, _) => {
                strings(data, even_spans(*width, values.len()), column_type, limit)
            }
            (Values::Bytes { offsets, data }, _) => {
                strings(data, spans(offsets), column_type, limit)
            }
        }
    }

    /// The same for the values that `ids` pick from `entries`.
    pub(crate) fn of_entries(
        entries: &Values<'_>,
        ids: &[u32],
        extremes: &mut ExtremeEntries,
        column_type: &ColumnType,
        limit: usize,
    ) -> Self {
        match column_type.sort_order() {
            SortOrder::Undefined => return Self::default(),
            SortOrder::Float => return Self::of(&entries.gather(ids), column_type, limit),
            SortOrder::Unsigned if matches!(entries, Values::Bytes { .. }) => {
                if let Some(ids) = extremes.find(entries, ids) {
                    return Self::of(&entries.gather(&ids), column_type, limit);
                }
            }
            _ => {}
        }
        let distinct = (entries.len() <= 4 * ids.len()).then(|| used_ids(entries.len(), [ids]));
        let ids = distinct.as_deref().unwrap_or(ids);
        match entries {
            Values::Bytes { offsets, data } => {
                let span = |id: &u32| {
                    (
                        offsets[*id as usize] as usize,
                        (offsets[*id as usize + 1] - offsets[*id as usize]) as usize,
                    )
                };
                strings(data, ids.iter().map(span), column_type, limit)
            }
            _ => Self::of(&entries.gather(ids), column_type, limit),
        }
    }
}

/// The ids below `count` that occur in `pages`, in order.
pub(crate) fn used_ids<'a>(count: usize, pages: impl IntoIterator<Item = &'a [u32]>) -> Vec<u32> {
    let mut is_used = vec![false; count];
    let marks = is_used.as_mut_slice();
    for page in pages {
        // With few entries, all are soon seen and the rest of the page need not be read.
        for block in page.chunks(4 * count + 256) {
            let (eights, rest) = block.as_chunks::<8>();
            for &eight in eights {
                eight.into_iter().for_each(|id| marks[id as usize] = true);
            }
            rest.iter().for_each(|id| marks[*id as usize] = true);
            if !marks.contains(&false) {
                break;
            }
        }
    }
    let mut used = vec![0; count];
    let mut len = 0;
    for (id, is_used) in is_used.into_iter().enumerate() {
        used[len] = id as u32;
        len += usize::from(is_used);
    }
    used.truncate(len);
    used
}

fn exact_bounds<T: bytemuck::Pod>(min: T, max: T) -> [PlainBound; 2] {
    [min, max].map(|value| PlainBound {
        bytes: bytemuck::bytes_of(&value).to_vec(),
        exact: true,
    })
}

fn integers<T: bytemuck::Pod + Ord + Into<i128>>(values: &[T]) -> PageStats {
    let extremes = integer_extremes(values);
    PageStats {
        bounds: extremes.map(|(min, max)| exact_bounds(min, max)),
        nans: 0,
        range: extremes.map(|(min, max)| (min.into(), max.into())),
    }
}

/// A min of zero is written as -0.0, and a max as +0.0 (`ColumnOrder` in `parquet.thrift`).
fn signed_zeros<T: PartialEq + From<f32>>(min: T, max: T) -> (T, T) {
    let signed = |value: T, zero: f32| {
        if value == T::from(0.0) {
            T::from(zero)
        } else {
            value
        }
    };
    (signed(min, -0.0), signed(max, 0.0))
}

fn floats<T: bytemuck::Pod + PartialOrd + From<f32>>(values: &[T]) -> PageStats {
    let (extremes, nans) = float_extremes(values);
    PageStats {
        bounds: extremes
            .map(|(min, max)| signed_zeros(min, max))
            .map(|(min, max)| exact_bounds(min, max)),
        nans,
        range: None,
    }
}

fn half_floats(data: &[u8]) -> PageStats {
    const INFINITY: i16 = 0x7c00;
    let mut min = i16::MAX;
    let mut max = i16::MIN;
    let mut nans = 0;
    for bits in data
        .as_chunks()
        .0
        .iter()
        .map(|bytes| i16::from_le_bytes(*bytes))
    {
        let magnitude = bits & i16::MAX;
        let rank = if bits < 0 { -magnitude } else { magnitude };
        let is_nan = magnitude > INFINITY;
        min = min.min(if is_nan { i16::MAX } else { rank });
        max = max.max(if is_nan { i16::MIN } else { rank });
        nans += usize::from(is_nan);
    }
    let bits = |rank: i16, is_negative: bool| rank.unsigned_abs() | u16::from(is_negative) << 15;
    let bounds = (min <= max).then(|| exact_bounds(bits(min, min <= 0), bits(max, max < 0)));
    PageStats {
        bounds,
        nans,
        range: None,
    }
}

fn strings(
    data: &[u8],
    spans: impl Iterator<Item = (usize, usize)>,
    column_type: &ColumnType,
    limit: usize,
) -> PageStats {
    let bounds = string_extremes(data, spans, column_type).and_then(|[min, max]| {
        let whole = |value: &[u8]| PlainBound {
            bytes: value.to_vec(),
            exact: true,
        };
        let is_text = matches!(
            column_type.logical,
            Some(LogicalType::String | LogicalType::Json | LogicalType::Enum)
        );
        match column_type.physical {
            PhysicalType::ByteArray => Some([
                truncate_min(min, limit, is_text),
                truncate_max(max, limit, is_text).unwrap_or_else(|| whole(max)),
            ]),
            fixed => (fixed.width() <= MAX_FIXED_BOUND).then(|| [whole(min), whole(max)]),
        }
    });
    PageStats {
        bounds,
        ..PageStats::default()
    }
}

/// Finds the min and max. The first 8 bytes decide most comparisons, and the first 32 most others.
#[inline(never)]
fn string_extremes<'a>(
    data: &'a [u8],
    mut spans: impl Iterator<Item = (usize, usize)>,
    column_type: &ColumnType,
) -> Option<[&'a [u8]; 2]> {
    let sign = u64::from(column_type.sort_order() == SortOrder::Signed) << 63;
    let head = |start, len| load_words::<1>(data, start, len)[0].swap_bytes() ^ sign;
    let long_head = |start, len| load_words::<4>(data, start, len).map(u64::swap_bytes);
    let (start, len) = spans.next()?;
    let first = (
        head(start, len),
        long_head(start, len),
        &data[start..start + len],
    );
    let mut min = first;
    let mut max = first;
    for (start, len) in spans {
        let short = head(start, len);
        if short > min.0 && short < max.0 {
            continue;
        }
        // Equal heads agree in the sign, so the rest compares as plain bytes.
        let value = (short, long_head(start, len), &data[start..start + len]);
        if value < min {
            min = value;
        } else if value > max {
            max = value;
        }
    }
    Some([min.2, max.2])
}

/// The longest prefix of at most `limit` bytes that does not split a character.
fn truncate_min(value: &[u8], limit: usize, is_text: bool) -> PlainBound {
    let is_boundary =
        |at: &usize| !is_text || value.get(*at).is_none_or(|byte| byte & 0xc0 != 0x80);
    let len = (0..=limit.min(value.len()))
        .rev()
        .find(is_boundary)
        .unwrap_or(0);
    PlainBound {
        bytes: value[..len].to_vec(),
        exact: len == value.len(),
    }
}

/// A value of about `limit` bytes that is no less than `value`, or `None` if there is none.
fn truncate_max(value: &[u8], limit: usize, is_text: bool) -> Option<PlainBound> {
    let PlainBound { mut bytes, exact } = truncate_min(value, limit, is_text);
    if exact {
        return Some(PlainBound { bytes, exact });
    }
    if is_text {
        let text = str::from_utf8(&bytes).ok()?;
        let next = |(at, letter): (usize, char)| Some((at, (letter..=char::MAX).nth(1)?));
        let (at, letter) = text.char_indices().rev().find_map(next)?;
        bytes.truncate(at);
        bytes.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
    } else {
        let at = bytes.iter().rposition(|byte| *byte < u8::MAX)?;
        bytes.truncate(at + 1);
        bytes[at] += 1;
    }
    Some(PlainBound { bytes, exact })
}
