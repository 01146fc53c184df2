//! Decodes the compact protocol without trusting any size in it.

use super::FieldId;
use super::field_type::{
    BINARY, BOOLEAN_FALSE, BOOLEAN_TRUE, DOUBLE, I8, I16, I64, LIST, MAP, SET, STRUCT, UUID,
};
use crate::error::{Error, ErrorKind, Result, error};
use crate::format::parquet::metadata::varint::read_varint;
use crate::kernel::varint::{LONGEST, unzigzag};

/// Parquet's structures nest less than half as deep.
const MAX_DEPTH: usize = 24;

/// A cursor at the start of a value. Running out of bytes is a `Truncated` error.
pub(crate) struct ThriftReader<'a> {
    rest: &'a [u8],
    /// The type of the value, until it has been read.
    kind: Option<u8>,
    depth: usize,
    /// Whether the latest error is that the value has another type than was asked for.
    is_mismatch: bool,
}

impl<'a> ThriftReader<'a> {
    /// Starts at the struct with which `bytes` begins.
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self {
            rest: bytes,
            kind: Some(STRUCT),
            depth: 0,
            is_mismatch: false,
        }
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    fn take(&mut self, count: u64) -> Result<&'a [u8]> {
        let taken = usize::try_from(count)
            .ok()
            .and_then(|count| self.rest.split_off(..count));
        taken.ok_or_else(|| error!(Truncated, "it ends inside a value"))
    }

    fn varint(&mut self) -> Result<u64> {
        read_varint(&mut self.rest).ok_or_else(|| {
            if self.rest.len() < LONGEST {
                error!(Truncated, "it ends inside a number")
            } else {
                error!(Corrupt, "a number is too long")
            }
        })
    }

    fn expect(&mut self, kinds: std::ops::RangeInclusive<u8>) -> Result<u8> {
        let kind = self.kind.take_if(|kind| kinds.contains(kind));
        kind.ok_or_else(|| {
            self.is_mismatch = true;
            error!(Corrupt, "a field has the wrong type")
        })
    }

    /// Skips what `visit` left of a value. As in Thrift, that is all of one with an unexpected type.
    #[inline]
    fn leave(&mut self, visited: Result<()>) -> Result<()> {
        match visited {
            Err(error) if !std::mem::take(&mut self.is_mismatch) => Err(error),
            _ => self.skip(),
        }
    }

    pub(crate) fn bool(&mut self) -> Result<bool> {
        Ok(self.expect(BOOLEAN_TRUE..=BOOLEAN_FALSE)? == BOOLEAN_TRUE)
    }

    pub(crate) fn int(&mut self) -> Result<i64> {
        match self.expect(I8..=I64)? {
            I8 => Ok(i64::from(self.take(1)?[0] as i8)),
            _ => self.varint().map(unzigzag),
        }
    }

    pub(crate) fn i32(&mut self) -> Result<i32> {
        let number = self.int()?;
        number
            .try_into()
            .map_err(|_| error!(Corrupt, "{number} does not fit its 32-bit field"))
    }

    /// A 64-bit size, count or offset.
    pub(crate) fn size(&mut self) -> Result<u64> {
        let number = self.int()?;
        number
            .try_into()
            .map_err(|_| error!(Corrupt, "a size or count is {number}"))
    }

    /// A 32-bit size or count.
    pub(crate) fn count(&mut self) -> Result<usize> {
        let number = self.i32()?;
        number
            .try_into()
            .map_err(|_| error!(Corrupt, "a size or count is {number}"))
    }

    pub(crate) fn bytes(&mut self) -> Result<&'a [u8]> {
        self.expect(BINARY..=BINARY)?;
        let len = self.varint()?;
        self.take(len)
    }

    /// Calls `visit` with the id of each field of a struct. It skips the fields that `visit` does
    /// not read.
    pub(crate) fn fields(
        &mut self,
        mut visit: impl FnMut(&mut Self, FieldId) -> Result<()>,
    ) -> Result<()> {
        self.expect(STRUCT..=STRUCT)?;
        let mut id = 0_i64;
        loop {
            let head = self.take(1)?[0];
            id = match head >> 4 {
                _ if head == 0 => return Ok(()),
                0 => unzigzag(self.varint()?),
                step => id.wrapping_add(step.into()),
            };
            self.kind = Some(head & 15);
            let visited = visit(self, id);
            self.leave(visited)?;
        }
    }

    /// Calls `visit` at each item of a list. It skips the items that `visit` does not read.
    pub(crate) fn items(&mut self, mut visit: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(LIST..=SET)?;
        let head = self.take(1)?[0];
        let count = if head >> 4 == 15 {
            self.varint()?
        } else {
            u64::from(head >> 4)
        };
        for _ in 0..count {
            self.start_item(head & 15);
            let visited = visit(self);
            self.leave(visited)?;
        }
        Ok(())
    }

    /// In a list a boolean takes a byte. So every item takes at least one, which bounds a false
    /// count.
    fn start_item(&mut self, kind: u8) {
        self.kind = Some(if matches!(kind, BOOLEAN_TRUE | BOOLEAN_FALSE) {
            I8
        } else {
            kind
        });
    }

    /// Skips a struct, and gives its encoded bytes.
    pub(crate) fn raw(&mut self) -> Result<&'a [u8]> {
        let start = self.rest;
        self.fields(|_, _| Ok(()))?;
        Ok(&start[..start.len() - self.rest.len()])
    }

    #[inline]
    fn skip(&mut self) -> Result<()> {
        self.kind.map_or(Ok(()), |kind| self.skip_value(kind))
    }

    fn skip_value(&mut self, kind: u8) -> Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(error!(Corrupt, "its structures are nested too deeply"));
        }
        self.depth += 1;
        match kind {
            BOOLEAN_TRUE | BOOLEAN_FALSE => {}
            I8 | I16..=I64 => _ = self.int()?,
            DOUBLE => _ = self.take(8)?,
            UUID => _ = self.take(16)?,
            BINARY => _ = self.bytes()?,
            LIST | SET => self.items(|_| Ok(()))?,
            STRUCT => self.fields(|_, _| Ok(()))?,
            MAP => {
                let count = self.varint()?;
                let kinds = if count > 0 { self.take(1)?[0] } else { 0 };
                for kind in (0..count).flat_map(|_| [kinds >> 4, kinds & 15]) {
                    self.start_item(kind);
                    self.skip()?;
                }
            }
            _ => return Err(error!(Corrupt, "a field has the unknown type {kind}")),
        }
        self.depth -= 1;
        self.kind = None;
        Ok(())
    }
}

/// Unwraps a field that `parquet.thrift` marks as required.
pub(crate) fn required<T>(field: Option<T>, name: &str) -> Result<T> {
    field.ok_or_else(|| error!(Corrupt, "the field {name} is missing"))
}

/// Names the struct in which `cause` was found. Its size was known, so ending early is `Corrupt`.
pub(crate) fn damaged(what: &str, cause: Error) -> Error {
    match cause.kind() {
        ErrorKind::Corrupt | ErrorKind::Truncated => {
            error!(Corrupt, "{what} is damaged: {cause}")
        }
        _ => cause,
    }
}
