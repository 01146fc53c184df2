//! Repetition and definition levels.

use arrow_buffer::BooleanBuffer;

use crate::format::parquet::encoding::rle::encode::{
    bit_width, encode_bits, encode_bytes, encode_run,
};
use crate::format::parquet::schema::from_arrow::ArrowLeaf;

pub(crate) enum Definitions {
    /// Every slot holds a value.
    Full,
    /// For a column whose highest level is 1.
    Bits(BooleanBuffer),
    Bytes(Vec<u8>),
}

/// The levels of whole rows.
pub(crate) struct PageLevels {
    pub(crate) rows: usize,
    /// The number of levels: values, nulls and empty lists.
    pub(crate) slots: usize,
    /// Empty for a column outside any list.
    pub(crate) repetitions: Vec<u8>,
    pub(crate) definitions: Definitions,
}

impl PageLevels {
    /// The levels of `rows` values outside any list.
    pub(crate) fn all_valid(rows: usize) -> Self {
        Self {
            rows,
            slots: rows,
            repetitions: Vec::new(),
            definitions: Definitions::Full,
        }
    }

    /// The definition levels as bytes. `max_level` is the level of a value.
    pub(crate) fn definition_bytes(&mut self, max_level: u8) -> &mut Vec<u8> {
        match &self.definitions {
            Definitions::Full => self.definitions = Definitions::Bytes(vec![max_level; self.slots]),
            Definitions::Bits(bits) => self.definitions = Definitions::Bytes(bits_to_bytes(bits)),
            Definitions::Bytes(_) => {}
        }
        match &mut self.definitions {
            Definitions::Bytes(bytes) => bytes,
            _ => unreachable!("they were just made bytes"),
        }
    }

    pub(crate) fn append(&mut self, other: &Self, max_level: u8) {
        let slots = self.slots + other.slots;
        match &other.definitions {
            Definitions::Full if matches!(self.definitions, Definitions::Full) => {}
            Definitions::Full => self.definition_bytes(max_level).resize(slots, max_level),
            // A page of only nulls stays a bitmap, which is far quicker to encode than bytes.
            Definitions::Bits(bits) if self.slots == 0 && !bits.has_true() => {
                self.definitions = Definitions::Bits(BooleanBuffer::new_unset(slots));
            }
            Definitions::Bits(bits) => append_bits(bits, self.definition_bytes(max_level)),
            Definitions::Bytes(bytes) => self.definition_bytes(max_level).extend_from_slice(bytes),
        }
        self.repetitions.extend_from_slice(&other.repetitions);
        self.rows += other.rows;
        self.slots = slots;
    }

    pub(crate) fn memory(&self) -> usize {
        self.repetitions.capacity()
            + match &self.definitions {
                Definitions::Full => 0,
                Definitions::Bits(bits) => bits.len() / 8,
                Definitions::Bytes(bytes) => bytes.capacity(),
            }
    }

    pub(crate) fn encode_repetitions(&self, leaf: &ArrowLeaf, out: &mut Vec<u8>) {
        encode_bytes(
            &self.repetitions,
            bit_width(leaf.max_repetition.into()),
            out,
        );
    }

    pub(crate) fn encode_definitions(&self, leaf: &ArrowLeaf, out: &mut Vec<u8>) {
        let width = bit_width(leaf.max_definition.into());
        match &self.definitions {
            Definitions::Full => encode_run(leaf.max_definition.into(), self.slots, width, out),
            Definitions::Bits(bits) => encode_bits(bits, out),
            Definitions::Bytes(bytes) => encode_bytes(bytes, width, out),
        }
    }
}

/// A byte of 0 or 1 for each bit.
pub(crate) fn bits_to_bytes(bits: &BooleanBuffer) -> Vec<u8> {
    let mut bytes = Vec::new();
    append_bits(bits, &mut bytes);
    bytes
}

fn append_bits(bits: &BooleanBuffer, out: &mut Vec<u8>) {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let spread = |byte: u8| {
        let own_bits = (u64::from(byte) * ONES) & 0x8040_2010_0804_0201;
        (((own_bits + 0x7f * ONES) >> 7) & ONES).to_le_bytes()
    };
    let end = out.len() + bits.len();
    out.reserve(bits.len() + 64);
    for word in bits.bit_chunks().iter_padded() {
        out.extend_from_slice(word.to_le_bytes().map(spread).as_flattened());
    }
    out.truncate(end);
}
