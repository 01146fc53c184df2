//! The operations that encode one row of a batch.

use std::cell::Cell;
use std::ops::Range;

use arrow_buffer::{Buffer, NullBuffer};

use crate::error::Error;
use crate::kernel::varint::{self, Portable, zigzag};

/// Why a row was not written.
pub(super) enum EncodeStop {
    /// The output buffer must grow first.
    Full,
    Failed(Error),
}

impl From<Error> for EncodeStop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The number of bytes that an operation may write after one bounds check.
pub(super) const WINDOW: usize = 80;

/// The encoded branch index that precedes a union's value (Avro specification, "Unions").
#[derive(Clone, Copy, Default)]
pub(super) struct BranchTag {
    pub(super) bytes: [u8; 2],
    /// 0 if the type is not a union.
    pub(super) len: u8,
}

impl BranchTag {
    /// `None` if the index takes more than two bytes.
    pub(super) fn new(branch: usize) -> Option<Self> {
        let mut bytes = [0; varint::LONGEST];
        let len = varint::write(Portable, zigzag(branch as i64), &mut bytes);
        (len <= 2).then(|| Self {
            bytes: [bytes[0], bytes[1]],
            len: len as u8,
        })
    }
}

/// Encodes one array's values as one Avro type.
pub(crate) struct EncodeOp<'a> {
    pub(super) source: ValueSource<'a>,
    /// `None` if the array has no nulls.
    pub(super) nulls: Option<&'a NullBuffer>,
    /// Written before each value that is not null.
    pub(super) tag: BranchTag,
    /// Written for a null. `None` if the Avro type allows no null.
    pub(super) null: Option<BranchTag>,
    /// Whether any string so far had 16 bytes or more. All later ones then take the longer copy,
    /// which keeps that branch predictable.
    pub(super) had_long: Cell<bool>,
    /// The field's name, for errors. `None` for the values of a dictionary or run-end encoded
    /// array.
    pub(super) name: Option<&'a str>,
}

impl<'a> EncodeOp<'a> {
    /// For a value that has no array of its own.
    pub(super) fn converted(convert: Convert<'a>) -> Self {
        Self {
            source: ValueSource::Converted(convert),
            nulls: None,
            tag: BranchTag::default(),
            null: None,
            had_long: false.into(),
            name: None,
        }
    }
}

/// Writes a row's value at the start of the output, and returns its length.
pub(super) type Convert<'a> = Box<dyn Fn(usize, &mut [u8]) -> Result<usize, EncodeStop> + 'a>;

#[repr(u8)]
pub(super) enum ValueSource<'a> {
    Int(&'a [i32]),
    Long(&'a [i64]),
    Float(&'a [f32]),
    Double(&'a [f64]),
    Boolean(&'a arrow_buffer::BooleanBuffer),
    Bytes(&'a [i32], &'a [u8]),
    LargeBytes(&'a [i64], &'a [u8]),
    Views(&'a [u128], &'a [Buffer]),
    /// Values up to `max_value` take a fast path, and `wide` writes the others.
    Decimal {
        values: &'a [i128],
        max_value: u64,
        wide: Convert<'a>,
    },
    Record(Vec<EncodeOp<'a>>),
    /// Offsets, and the operations for each item.
    List(&'a [i32], Vec<EncodeOp<'a>>),
    /// Like `List`, for the other list layouts.
    Spans(Box<dyn Fn(usize) -> Range<usize> + 'a>, Vec<EncodeOp<'a>>),
    /// A dictionary, run-end encoded array or union. The function maps a row to an operation's
    /// index and a row of that operation's array.
    Indirect(Box<dyn Fn(usize) -> (usize, usize) + 'a>, Vec<EncodeOp<'a>>),
    Converted(Convert<'a>),
    /// Every value is null.
    Null,
}
