//! The operations that decode one record.

use std::sync::Arc;

use crate::error::Error;
use crate::format::avro::schema::{Schema, TypeId};

/// Decodes the records of one writer schema into the columns of one [`ColumnTree`](super::ColumnTree).
pub(crate) struct Program {
    pub(super) ops: Vec<DecodeOp>,
    /// Whether a record is encoded as zero bytes, so that a block's size does not bound its count.
    pub(super) has_zero_byte_records: bool,
}

pub(super) struct DecodeOp {
    pub(super) action: Action,
    pub(super) node: u32,
    /// How many of the following operations belong to this value. A null skips them.
    pub(super) span: u32,
    /// For a union of null and one other type, the encoded branch index of the other type.
    pub(super) present: Option<u8>,
}

impl DecodeOp {
    pub(super) fn new(action: Action, node: usize) -> Self {
        Self {
            action,
            node: node as u32,
            span: 0,
            present: None,
        }
    }
}

#[repr(u8)]
pub(super) enum Action {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    /// A decimal of up to 38 digits. `max_value` is its largest unscaled value, capped at
    /// `u64::MAX`.
    Decimal {
        storage: DecimalStorage,
        max_value: u64,
    },
    /// Maps each of the writer's symbols to the reader's index, or to -1.
    Enum(Box<[i32]>),
    /// Counts a value of a nullable struct, whose fields follow.
    Struct,
    /// An array or a map.
    List(Box<ItemProgram>),
    /// A union in the writer schema, with the operations for each branch.
    Branch(Box<[Vec<DecodeOp>]>),
    /// Appends the type id of the reader's union child that the following operations fill.
    Choose(i8),
    SkipNumber,
    SkipBytes,
    SkipFixed(usize),
    Rare(Box<Rare>),
}

/// Actions that are kept out of the main loop, so that it stays small.
pub(super) enum Rare {
    Null,
    Fixed(usize),
    LongAsFloat,
    LongAsDouble,
    FloatAsDouble,
    Decimal256(DecimalStorage),
    UuidText,
    Duration,
    /// Decodes a field's encoded default instead of the input.
    Default(Vec<u8>, Vec<DecodeOp>),
    Skip(Arc<Schema>, TypeId),
    Fail(Error),
}

impl From<Rare> for Action {
    fn from(rare: Rare) -> Self {
        Self::Rare(Box::new(rare))
    }
}

/// How a decimal is stored.
#[derive(Clone, Copy)]
pub(super) struct DecimalStorage {
    /// The size of a fixed type, or 0 for `bytes`.
    pub(super) size: u32,
    pub(super) precision: u8,
}

/// Decodes the items of an array, or the entries of a map.
pub(super) struct ItemProgram {
    pub(super) ops: Vec<DecodeOp>,
    pub(super) take_no_bytes: bool,
    /// The size of an item if Avro and Arrow store it alike, as for floats that cannot be null.
    pub(super) verbatim: Option<usize>,
}

impl ItemProgram {
    pub(super) fn new(ops: Vec<DecodeOp>, take_no_bytes: bool) -> Self {
        let verbatim = match ops[..] {
            [
                DecodeOp {
                    action: Action::Float,
                    present: None,
                    ..
                },
            ] => Some(4),
            [
                DecodeOp {
                    action: Action::Double,
                    present: None,
                    ..
                },
            ] => Some(8),
            _ => None,
        };
        Self {
            ops,
            take_no_bytes,
            verbatim: verbatim.filter(|_| cfg!(target_endian = "little")),
        }
    }
}
