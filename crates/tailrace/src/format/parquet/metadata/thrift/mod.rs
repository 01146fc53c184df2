//! Thrift's [compact protocol], as far as Parquet's metadata needs it.
//!
//! [compact protocol]: https://github.com/apache/thrift/blob/master/doc/specs/thrift-compact-protocol.md

pub(crate) mod decode;
pub(crate) mod encode;

/// The number of a field in a struct, or of a member of a union.
pub(crate) type FieldId = i64;

/// The type codes in the headers of fields and lists. A boolean field's value is its type.
mod field_type {
    pub(super) const BOOLEAN_TRUE: u8 = 1;
    pub(super) const BOOLEAN_FALSE: u8 = 2;
    pub(super) const I8: u8 = 3;
    pub(super) const I16: u8 = 4;
    pub(super) const I32: u8 = 5;
    pub(super) const I64: u8 = 6;
    pub(super) const DOUBLE: u8 = 7;
    pub(super) const BINARY: u8 = 8;
    pub(super) const LIST: u8 = 9;
    pub(super) const SET: u8 = 10;
    pub(super) const MAP: u8 = 11;
    pub(super) const STRUCT: u8 = 12;
    pub(super) const UUID: u8 = 13;
}
