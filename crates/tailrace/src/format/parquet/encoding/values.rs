//! The input of the encoders: values without nulls, in their physical type.

use std::borrow::Cow;
use std::ops::Range;

use crate::format::parquet::metadata::types::PhysicalType;

#[derive(Clone, PartialEq)]
pub(crate) enum Values<'a> {
    /// The bits of `INT32` or `FLOAT` values, or the ids of dictionary entries.
    Bits32(Cow<'a, [u32]>),
    /// The bits of `INT64` or `DOUBLE` values.
    Bits64(Cow<'a, [u64]>),
    /// Values of `width` bytes, end to end. A boolean is one byte.
    Fixed { width: usize, data: Cow<'a, [u8]> },
    /// There is one offset more than there are values. The first need not be 0.
    Bytes {
        offsets: Cow<'a, [u32]>,
        data: Cow<'a, [u8]>,
    },
}

impl Values<'_> {
    pub(crate) fn empty(physical: PhysicalType) -> Values<'static> {
        match physical {
            PhysicalType::Int32 | PhysicalType::Float => Values::Bits32(Cow::default()),
            PhysicalType::Int64 | PhysicalType::Double => Values::Bits64(Cow::default()),
            PhysicalType::Boolean | PhysicalType::Int96 | PhysicalType::FixedLenByteArray(_) => {
                Values::Fixed {
                    width: physical.width(),
                    data: Cow::default(),
                }
            }
            PhysicalType::ByteArray => Values::Bytes {
                offsets: Cow::Borrowed(&[0]),
                data: Cow::default(),
            },
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Bits32(words) => words.len(),
            Self::Bits64(words) => words.len(),
            Self::Fixed { width, data } => data.len() / width,
            Self::Bytes { offsets, .. } => offsets.len() - 1,
        }
    }

    /// The bytes in which [`span`](Self::span) finds the values.
    #[inline(always)]
    pub(crate) fn data(&self) -> &[u8] {
        match self {
            Self::Bits32(words) => bytemuck::cast_slice(words),
            Self::Bits64(words) => bytemuck::cast_slice(words),
            Self::Fixed { data, .. } | Self::Bytes { data, .. } => data,
        }
    }

    /// Where in [`data`](Self::data) the values at `indexes` lie.
    #[inline(always)]
    pub(crate) fn span(&self, indexes: Range<usize>) -> Range<usize> {
        let width = match self {
            Self::Bits32(_) => 4,
            Self::Bits64(_) => 8,
            Self::Fixed { width, .. } => *width,
            Self::Bytes { offsets, .. } => {
                return offsets[indexes.start] as usize..offsets[indexes.end] as usize;
            }
        };
        indexes.start * width..indexes.end * width
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> &[u8] {
        &self.data()[self.span(index..index + 1)]
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// All values end to end.
    pub(crate) fn contents(&self) -> &[u8] {
        &self.data()[self.span(0..self.len())]
    }

    pub(crate) fn plain_size(&self) -> usize {
        self.contents().len()
            + if matches!(self, Self::Bytes { .. }) {
                4 * self.len()
            } else {
                0
            }
    }

    /// Adds one value, given as [`get`](Self::get) gives it.
    #[inline]
    pub(crate) fn push(&mut self, value: &[u8]) {
        match self {
            Self::Bits32(words) => words.to_mut().push(bytemuck::pod_read_unaligned(value)),
            Self::Bits64(words) => words.to_mut().push(bytemuck::pod_read_unaligned(value)),
            Self::Fixed { data, .. } => data.to_mut().extend_from_slice(value),
            Self::Bytes { offsets, data } => {
                data.to_mut().extend_from_slice(value);
                offsets.to_mut().push(data.len() as u32);
            }
        }
    }

    /// Appends values of the same variant. `self` must have been made by [`empty`](Self::empty).
    pub(crate) fn append(&mut self, other: &Values<'_>) {
        match (self, other) {
            (Self::Bits32(words), Values::Bits32(more)) => words.to_mut().extend_from_slice(more),
            (Self::Bits64(words), Values::Bits64(more)) => words.to_mut().extend_from_slice(more),
            (Self::Fixed { data, .. }, Values::Fixed { data: more, .. }) => {
                data.to_mut().extend_from_slice(more)
            }
            (Self::Bytes { offsets, data }, Values::Bytes { offsets: more, .. }) => {
                let shift = (data.len() as u32).wrapping_sub(more[0]);
                offsets
                    .to_mut()
                    .extend(more[1..].iter().map(|end| end.wrapping_add(shift)));
                data.to_mut().extend_from_slice(other.contents());
            }
            _ => unreachable!("a column's values are all of one kind"),
        }
    }

    /// The values at `indexes`, without a copy.
    pub(crate) fn slice(&self, indexes: Range<usize>) -> Values<'_> {
        match self {
            Self::Bits32(words) => Values::Bits32(words[indexes].into()),
            Self::Bits64(words) => Values::Bits64(words[indexes].into()),
            Self::Fixed { width, data } => Values::Fixed {
                width: *width,
                data: data[self.span(indexes)].into(),
            },
            Self::Bytes { offsets, data } => Values::Bytes {
                offsets: offsets[indexes.start..=indexes.end].into(),
                data: data[..].into(),
            },
        }
    }

    /// Keeps the first `len` values, and frees the rest.
    pub(crate) fn truncate(&mut self, len: usize) {
        fn keep<T: Clone>(values: &mut Cow<'_, [T]>, len: usize) {
            values.to_mut().truncate(len);
            values.to_mut().shrink_to_fit();
        }
        let end = self.span(0..len).end;
        match self {
            Self::Bits32(words) => keep(words, len),
            Self::Bits64(words) => keep(words, len),
            Self::Fixed { data, .. } => keep(data, end),
            Self::Bytes { offsets, data } => {
                keep(offsets, len + 1);
                keep(data, end);
            }
        }
    }

    /// The values at `ids`.
    pub(crate) fn gather(&self, ids: &[u32]) -> Values<'static> {
        let ids = ids.iter().map(|id| *id as usize);
        let mut gathered = match self {
            Self::Bits32(words) => return Values::Bits32(ids.map(|id| words[id]).collect()),
            Self::Bits64(words) => return Values::Bits64(ids.map(|id| words[id]).collect()),
            Self::Fixed { width, .. } => Values::empty(PhysicalType::FixedLenByteArray(*width)),
            Self::Bytes { .. } => Values::empty(PhysicalType::ByteArray),
        };
        ids.for_each(|id| gathered.push(self.get(id)));
        gathered
    }

    /// The bytes allocated.
    pub(crate) fn memory(&self) -> usize {
        #[allow(clippy::ptr_arg)]
        fn owned<T: Clone>(values: &Cow<'_, [T]>) -> usize {
            match values {
                Cow::Borrowed(_) => 0,
                Cow::Owned(values) => values.capacity() * size_of::<T>(),
            }
        }
        match self {
            Self::Bits32(words) => owned(words),
            Self::Bits64(words) => owned(words),
            Self::Fixed { data, .. } => owned(data),
            Self::Bytes { offsets, data } => owned(offsets) + owned(data),
        }
    }
}

/// The start and length of each string that `offsets` marks out.
#[inline(always)]
pub(crate) fn spans(offsets: &[u32]) -> impl ExactSizeIterator<Item = (usize, usize)> + Clone {
    offsets
        .iter()
        .zip(&offsets[1..])
        .map(|(start, end)| (*start as usize, (end - start) as usize))
}

/// The same for `count` values of one width.
#[inline(always)]
pub(crate) fn even_spans(
    width: usize,
    count: usize,
) -> impl ExactSizeIterator<Item = (usize, usize)> + Clone {
    (0..count).map(move |index| (index * width, width))
}
