//! Reads Thrift's compact protocol without trusting any size in it.

use crate::error::{Result, error};

/// Parquet's structures nest less than half as deep.
const DEEPEST: usize = 24;

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
const STRUCT: u8 = 12;
const UUID: u8 = 13;

/// Stands before one value. Running out of bytes is a `Truncated` error.
pub(super) struct Thrift<'a> {
    rest: &'a [u8],
    /// The type of the value, until it has been read.
    kind: Option<u8>,
    depth: usize,
}

/// Takes an unsigned LEB128 number off the front of `bytes`.
#[inline]
pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return (shift < 63 || byte < 2).then_some(number);
        }
    }
    None
}

#[inline]
pub(super) fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

impl<'a> Thrift<'a> {
    /// Stands before the structure at the start of `bytes`.
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self {
            rest: bytes,
            kind: Some(STRUCT),
            depth: 0,
        }
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    fn take(&mut self, count: u64) -> Result<&'a [u8]> {
        let taken = usize::try_from(count)
            .ok()
            .and_then(|count| self.rest.split_off(..count));
        taken.ok_or_else(|| error!(Truncated, "it ends inside a value"))
    }

    fn varint(&mut self) -> Result<u64> {
        varint(&mut self.rest).ok_or_else(|| match self.rest {
            [] => error!(Truncated, "it ends inside a number"),
            _ => error!(Corrupt, "a number is too long"),
        })
    }

    fn expect(&mut self, kinds: std::ops::RangeInclusive<u8>) -> Result<u8> {
        self.kind
            .take()
            .filter(|kind| kinds.contains(kind))
            .ok_or_else(|| error!(Corrupt, "a field has the wrong type"))
    }

    pub(super) fn bool(&mut self) -> Result<bool> {
        Ok(self.expect(TRUE..=FALSE)? == TRUE)
    }

    pub(super) fn int(&mut self) -> Result<i64> {
        match self.expect(BYTE..=I64)? {
            BYTE => Ok(i64::from(self.take(1)?[0] as i8)),
            _ => self.varint().map(unzigzag),
        }
    }

    pub(super) fn i32(&mut self) -> Result<i32> {
        let number = self.int()?;
        number
            .try_into()
            .map_err(|_| error!(Corrupt, "{number} does not fit its 32-bit field"))
    }

    /// A 64-bit size, count or offset.
    pub(super) fn size(&mut self) -> Result<u64> {
        let number = self.int()?;
        number
            .try_into()
            .map_err(|_| error!(Corrupt, "a size or count is {number}"))
    }

    /// A 32-bit size or count.
    pub(super) fn count(&mut self) -> Result<usize> {
        let number = self.i32()?;
        number
            .try_into()
            .map_err(|_| error!(Corrupt, "a size or count is {number}"))
    }

    pub(super) fn bytes(&mut self) -> Result<&'a [u8]> {
        self.expect(BINARY..=BINARY)?;
        let len = self.varint()?;
        self.take(len)
    }

    /// Calls `visit` with the id of each field of a structure, and skips those it does not read.
    pub(super) fn fields(
        &mut self,
        mut visit: impl FnMut(&mut Self, i64) -> Result<()>,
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
            visit(self, id)?;
            self.skip()?;
        }
    }

    /// Calls `visit` before each item of a list, and skips those it does not read.
    pub(super) fn items(&mut self, mut visit: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(LIST..=SET)?;
        let head = self.take(1)?[0];
        let count = if head >> 4 == 15 {
            self.varint()?
        } else {
            u64::from(head >> 4)
        };
        for _ in 0..count {
            self.stand_before_item(head & 15);
            visit(self)?;
            self.skip()?;
        }
        Ok(())
    }

    /// In a list a boolean takes a byte, so every item takes at least one.
    fn stand_before_item(&mut self, kind: u8) {
        self.kind = Some(if matches!(kind, TRUE | FALSE) {
            BYTE
        } else {
            kind
        });
    }

    /// Passes over the value, and gives its bytes.
    pub(super) fn raw(&mut self) -> Result<&'a [u8]> {
        let start = self.rest;
        self.skip()?;
        Ok(&start[..start.len() - self.rest.len()])
    }

    #[inline]
    fn skip(&mut self) -> Result<()> {
        self.kind.map_or(Ok(()), |kind| self.skip_value(kind))
    }

    fn skip_value(&mut self, kind: u8) -> Result<()> {
        if self.depth == DEEPEST {
            return Err(error!(Corrupt, "its structures are nested too deeply"));
        }
        self.depth += 1;
        match kind {
            TRUE | FALSE => {}
            BYTE | I16..=I64 => _ = self.int()?,
            DOUBLE => _ = self.take(8)?,
            UUID => _ = self.take(16)?,
            BINARY => _ = self.bytes()?,
            LIST | SET => self.items(|_| Ok(()))?,
            STRUCT => self.fields(|_, _| Ok(()))?,
            MAP => {
                let count = self.varint()?;
                let kinds = if count > 0 { self.take(1)?[0] } else { 0 };
                for kind in (0..count).flat_map(|_| [kinds >> 4, kinds & 15]) {
                    self.stand_before_item(kind);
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

/// A field that the format requires.
pub(super) fn required<T>(field: Option<T>, name: &str) -> Result<T> {
    field.ok_or_else(|| error!(Corrupt, "the field {name} is missing"))
}

/// Says which structure `cause` was found in. One of known size that ends early is corrupt.
pub(super) fn damaged(what: &str, cause: crate::error::Error) -> crate::error::Error {
    match cause.kind() {
        crate::error::ErrorKind::Corrupt | crate::error::ErrorKind::Truncated => {
            error!(Corrupt, "{what} is damaged: {cause}")
        }
        _ => cause,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_varint_ends_within_64_bits() {
        let ending_in = |last| super::varint(&mut &[&[0x80; 9][..], &[last]].concat()[..]);
        assert_eq!([1, 2].map(ending_in), [Some(1 << 63), None]);
    }
}
