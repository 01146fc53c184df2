//! The operations that decode one record.

use std::sync::Arc;

use crate::error::Error;
use crate::format::avro::schema::{Schema, TypeId};

/// Decodes the records of one writer's schema into the slots of one [`Layout`](super::Layout).
pub(crate) struct Program {
    pub(super) ops: Vec<Op>,
    /// Whether a record takes no bytes.
    pub(super) is_weightless: bool,
}

pub(super) struct Op {
    pub(super) action: Action,
    pub(super) slot: u32,
    /// How many of the following operations belong to this value, and are left out if it is null.
    pub(super) span: u32,
    /// For a union of null and one type, the byte that says that a value follows.
    pub(super) present: Option<u8>,
}

impl Op {
    pub(super) fn new(action: Action, slot: usize) -> Self {
        Self {
            action,
            slot: slot as u32,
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
    /// A decimal of up to 38 digits. `most` is its largest value, or `u64::MAX` if that is more.
    Decimal {
        digits: Digits,
        most: u64,
    },
    /// The reader's position of each of the writer's symbols, or -1.
    Enum(Box<[i32]>),
    /// Counts a value of a nullable struct, whose fields follow.
    Struct,
    /// An array or a map.
    List(Box<Items>),
    /// A union of the writer's: what to do for each branch.
    Branch(Box<[Vec<Op>]>),
    /// Notes which child of the reader's union the following operations fill.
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
    Decimal256(Digits),
    UuidText,
    Interval,
    /// Decodes these bytes instead of the input.
    Default(Vec<u8>, Vec<Op>),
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
pub(super) struct Digits {
    /// The bytes of a fixed type, or 0 if a length comes first.
    pub(super) size: u32,
    pub(super) precision: u8,
}

pub(super) struct Items {
    pub(super) ops: Vec<Op>,
    pub(super) are_weightless: bool,
    /// The bytes of an item, if they are the same in Avro and in Arrow, as for plain floats.
    pub(super) verbatim: Option<usize>,
}

impl Items {
    pub(super) fn new(ops: Vec<Op>, are_weightless: bool) -> Self {
        let verbatim = match ops[..] {
            [
                Op {
                    action: Action::Float,
                    present: None,
                    ..
                },
            ] => Some(4),
            [
                Op {
                    action: Action::Double,
                    present: None,
                    ..
                },
            ] => Some(8),
            _ => None,
        };
        Self {
            ops,
            are_weightless,
            verbatim: verbatim.filter(|_| cfg!(target_endian = "little")),
        }
    }
}
