//! A file's one dictionary for a field of strings, binaries or fixed-width values. It can keep their
//! bytes in a temporary file.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, Buffer};
use arrow_data::ArrayData;
use arrow_ipc::FieldNode;
use arrow_schema::DataType;
use hashbrown::HashTable;

use super::batch::EncodedBatch;
use super::compressor::BufferCompressor;
use crate::array::keys::{absent_keys, key_capacity, remap_keys};
use crate::codec::spool::{Spill, Spills, Spool};
use crate::codec::workers::Workers;
use crate::error::{Result, error};
use crate::format::ipc::dictionary::{starts_with, too_many_values};
use crate::format::ipc::flatten::Flattened;
use crate::kernel::intern::hash_bytes;

const ABSENT: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) enum Layout {
    Fixed(usize),
    Offsets,
    LargeOffsets,
    Views,
}

impl Layout {
    pub(super) fn of(value_type: &DataType) -> Option<Self> {
        match value_type {
            DataType::Utf8 | DataType::Binary => Some(Self::Offsets),
            DataType::LargeUtf8 | DataType::LargeBinary => Some(Self::LargeOffsets),
            DataType::Utf8View | DataType::BinaryView => Some(Self::Views),
            DataType::FixedSizeBinary(width) => Some(Self::Fixed(*width as usize)),
            other => other.primitive_width().map(Self::Fixed),
        }
    }

    /// The bytes of one of `values`, whose data is `data`.
    fn value<'a>(self, values: &'a dyn Array, data: &'a ArrayData, row: usize) -> &'a [u8] {
        let between = |start: usize, end: usize| &data.buffers()[1][start..end];
        match self {
            Self::Fixed(width) => &data.buffers()[0][(data.offset() + row) * width..][..width],
            Self::Offsets => between(
                data.buffer::<i32>(0)[row] as usize,
                data.buffer::<i32>(0)[row + 1] as usize,
            ),
            Self::LargeOffsets => between(
                data.buffer::<i64>(0)[row] as usize,
                data.buffer::<i64>(0)[row + 1] as usize,
            ),
            Self::Views => match values.as_string_view_opt() {
                Some(texts) => texts.value(row).as_bytes(),
                None => values.as_binary_view().value(row),
            },
        }
    }
}

pub(super) struct FlatDictionary {
    layout: Layout,
    drops_unused: bool,
    values: Values,
    /// The index of each value that is not null, found by its hash.
    index: HashTable<u32>,
    hashes: Vec<u32>,
    seeds: [u64; 2],
    null: Option<u32>,
    /// The latest array's dictionary, and the index of each of its keys that was used.
    latest: Option<ArrayRef>,
    key_map: Vec<u32>,
    /// The number of those keys, and whether each is its own index.
    mapped: usize,
    is_identity: bool,
}

/// Values end to end.
#[derive(Default)]
struct Values {
    /// Where each one ends.
    ends: Vec<u64>,
    /// It holds the first `spilled` bytes, which end with a value.
    spill: Option<Arc<dyn Spill>>,
    spilled: u64,
    rest: Vec<u8>,
}

impl Values {
    fn len(&self) -> u64 {
        self.spilled + self.rest.len() as u64
    }

    fn start(&self, index: usize) -> u64 {
        index.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    fn get(&self, index: usize) -> Result<Cow<'_, [u8]>> {
        let (start, end) = (self.start(index), self.ends[index]);
        Ok(match &self.spill {
            Some(spill) if start < self.spilled => Vec::from(spill.load(start..end)?).into(),
            _ => self.rest[(start - self.spilled) as usize..(end - self.spilled) as usize].into(),
        })
    }
}

/// Spreads a stored hash over the bits that the table looks at.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl FlatDictionary {
    pub(super) fn new(layout: Layout, drops_unused: bool) -> Self {
        Self {
            layout,
            drops_unused,
            values: Values::default(),
            index: HashTable::new(),
            hashes: Vec::new(),
            seeds: [fastrand::u64(..) | 1, fastrand::u64(..) | 1],
            null: None,
            latest: None,
            key_map: Vec::new(),
            mapped: 0,
            is_identity: true,
        }
    }

    /// Adds the values of `array`. Gives its keys, if they must change.
    pub(super) fn add(&mut self, array: &ArrayRef) -> Result<Option<Buffer>> {
        let array = array.as_any_dictionary();
        let values = array.values();
        let before = self.latest.replace(Arc::clone(values));
        if !before.map_or(Ok(false), |before| starts_with(values, &before))? {
            self.key_map.clear();
            (self.mapped, self.is_identity) = (0, true);
        }
        let known = self.key_map.len().min(values.len());
        self.key_map.resize(values.len(), ABSENT);
        if self.mapped < values.len() {
            let data = values.to_data();
            let all_fit =
                self.hashes.len() + values.len() - known <= key_capacity(array.keys().data_type());
            let keys = match !self.drops_unused && all_fit && self.mapped == known {
                true => (known as u64..values.len() as u64).collect(),
                false => absent_keys(array, |key| self.key_map[key] == ABSENT),
            };
            for key in keys {
                let key = key as usize;
                let index = match (values.is_valid(key), self.null) {
                    (true, _) => self.intern(self.layout.value(values, &data, key))?,
                    (false, Some(null)) => null,
                    (false, None) => self.add_null()?,
                };
                self.key_map[key] = index;
                self.mapped += 1;
                self.is_identity &= index as usize == key;
            }
        }
        if self.is_identity {
            return Ok(None);
        }
        let keys = remap_keys(array.keys(), &self.key_map);
        keys.map(Some)
            .ok_or_else(|| too_many_values(self.hashes.len(), array.keys().data_type()))
    }

    fn intern(&mut self, value: &[u8]) -> Result<u32> {
        let hash = (hash_bytes(value, self.seeds) >> 32) as u32;
        for index in self.index.iter_hash(spread(hash)) {
            if self.hashes[*index as usize] == hash && self.values.get(*index as usize)? == value {
                return Ok(*index);
            }
        }
        let index = self.push(value, hash)?;
        self.index.insert_unique(spread(hash), index, |index| {
            spread(self.hashes[*index as usize])
        });
        Ok(index)
    }

    fn add_null(&mut self) -> Result<u32> {
        let width = if let Layout::Fixed(width) = self.layout {
            width
        } else {
            0
        };
        let index = self.push(&vec![0; width], 0)?;
        Ok(*self.null.insert(index))
    }

    fn push(&mut self, value: &[u8], hash: u32) -> Result<u32> {
        let has_small_offsets = matches!(self.layout, Layout::Offsets | Layout::Views);
        let end = self.values.len() + value.len() as u64;
        if (has_small_offsets && end > i32::MAX as u64) || self.hashes.len() == ABSENT as usize {
            return Err(error!(
                Value,
                "the dictionary's values together are too large for their type's offsets"
            ));
        }
        self.values.rest.extend_from_slice(value);
        self.values.ends.push(end);
        self.hashes.push(hash);
        Ok(self.hashes.len() as u32 - 1)
    }

    /// The bytes that [`spill`](Self::spill) would free.
    pub(super) fn held_bytes(&self) -> usize {
        self.values.rest.len()
    }

    pub(super) fn spill(&mut self, spills: &dyn Spills) -> Result<()> {
        let spill = match &mut self.values.spill {
            Some(spill) => spill,
            none => none.insert(spills.create()?),
        };
        self.values.spilled = spill
            .store(&[std::mem::take(&mut self.values.rest).into()])?
            .end;
        Ok(())
    }

    /// The estimated size of its buffers.
    pub(super) fn bytes(&self) -> usize {
        let each = match self.layout {
            Layout::Fixed(_) => 0,
            Layout::Offsets => 4,
            Layout::LargeOffsets => 8,
            Layout::Views => 16,
        };
        self.values.len() as usize + each * self.hashes.len()
    }

    /// `None` if it was never used. With a compressor it must not have spilled.
    pub(super) fn finish(
        self,
        compressor: Option<BufferCompressor>,
        workers: &dyn Workers,
    ) -> Result<Option<EncodedBatch>> {
        if self.latest.is_none() {
            return Ok(None);
        }
        let Self {
            layout,
            values,
            null,
            ..
        } = self;
        drop((self.index, self.hashes));
        let count = values.ends.len();
        let mut flattened = Flattened::default();
        flattened
            .nodes
            .push(FieldNode::new(count as i64, null.is_some().into()));
        let validity =
            null.map(|null| BooleanBuffer::collect_bool(count, |index| index != null as usize));
        flattened
            .buffers
            .push(validity.map(|bits| bits.into_inner().slice_with_length(0, count.div_ceil(8))));
        let offsets = || std::iter::once(0).chain(values.ends.iter().copied());
        match layout {
            Layout::Fixed(_) => {}
            Layout::Offsets => flattened.push(offsets().map(|end| end as i32).collect()),
            Layout::LargeOffsets => flattened.push(offsets().map(|end| end as i64).collect()),
            Layout::Views => {
                let view = |index| {
                    Ok(make_view(
                        &values.get(index)?,
                        0,
                        values.start(index) as u32,
                    ))
                };
                flattened.push(Buffer::from_vec(
                    (0..count).map(view).collect::<Result<_>>()?,
                ));
                flattened.variadic_counts.push(1);
            }
        }
        let Some(spill) = values.spill else {
            flattened.push(Buffer::from_vec(values.rest));
            return EncodedBatch::new(count, flattened, compressor, workers).map(Some);
        };
        let mut encoded = EncodedBatch::new(count, flattened, None, workers)?;
        let mut data = Spool::spilled(spill, 0..values.spilled);
        data.push(values.rest);
        encoded.last_buffer = Some(data);
        Ok(Some(encoded))
    }
}
