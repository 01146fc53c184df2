//! The operations that encode one row of a batch.

use std::cell::Cell;
use std::ops::Range;

use arrow_buffer::{Buffer, NullBuffer};

use crate::error::Error;

/// Why a row was not written.
pub(super) enum Stop {
    /// The output is too small.
    Full,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The bytes that an operation may write without looking whether they are there.
pub(super) const WINDOW: usize = 80;

/// The encoded position of a branch in its union.
#[derive(Clone, Copy, Default)]
pub(super) struct Tag {
    pub(super) bytes: [u8; 2],
    /// 0 if the type is not a union.
    pub(super) len: u8,
}

impl Tag {
    pub(super) fn new(branch: usize) -> Option<Self> {
        match 2 * branch {
            short @ ..0x80 => Some(Self {
                bytes: [short as u8, 0],
                len: 1,
            }),
            long @ ..0x4000 => Some(Self {
                bytes: [long as u8 | 0x80, (long >> 7) as u8],
                len: 2,
            }),
            _ => None,
        }
    }
}

/// Writes one array's values as one Avro type.
pub(crate) struct Op<'a> {
    pub(super) source: Source<'a>,
    /// Only if there are any.
    pub(super) nulls: Option<&'a NullBuffer>,
    /// What comes before a value.
    pub(super) tag: Tag,
    /// What stands for a null, if the type has that.
    pub(super) null: Option<Tag>,
    /// Whether a string has had 16 bytes. Copying more for all that follow is easy to predict.
    pub(super) had_long: Cell<bool>,
    /// The field, for errors. It is `None` for the values behind a dictionary or runs.
    pub(super) name: Option<&'a str>,
}

/// Writes a row's value at the start of the output, and gives its length.
pub(super) type Convert<'a> = Box<dyn Fn(usize, &mut [u8]) -> Result<usize, Stop> + 'a>;

#[repr(u8)]
pub(super) enum Source<'a> {
    Int(&'a [i32]),
    Long(&'a [i64]),
    Float(&'a [f32]),
    Double(&'a [f64]),
    Boolean(&'a arrow_buffer::BooleanBuffer),
    Bytes(&'a [i32], &'a [u8]),
    LargeBytes(&'a [i64], &'a [u8]),
    Views(&'a [u128], &'a [Buffer]),
    /// Values up to `most` are written here, and the others by `wide`.
    Decimal {
        values: &'a [i128],
        most: u64,
        wide: Convert<'a>,
    },
    Record(Vec<Op<'a>>),
    /// Offsets, and what to write for each item.
    List(&'a [i32], Vec<Op<'a>>),
    /// The same for the other layouts of lists.
    Spans(Box<dyn Fn(usize) -> Range<usize> + 'a>, Vec<Op<'a>>),
    /// A dictionary, runs or a union: which of the operations holds a row's value, and where.
    Indirect(Box<dyn Fn(usize) -> (usize, usize) + 'a>, Vec<Op<'a>>),
    Converted(Convert<'a>),
    /// Every value is null.
    Null,
}
