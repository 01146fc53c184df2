//! Encodes the compact protocol.

use super::FieldId;
use super::field_type::{
    BINARY, BOOLEAN_FALSE, BOOLEAN_TRUE, DOUBLE, I8, I16, I32, I64, LIST, STRUCT,
};
use crate::format::parquet::metadata::varint::write_varint;
use crate::kernel::varint::zigzag;

fn boolean(value: bool) -> u8 {
    if value { BOOLEAN_TRUE } else { BOOLEAN_FALSE }
}

#[inline]
fn integer(value: i64, out: &mut Vec<u8>) {
    write_varint(zigzag(value), out);
}

fn binary(bytes: &[u8], out: &mut Vec<u8>) {
    write_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

/// Appends the struct whose fields `fill` gives.
pub(crate) fn write_struct(out: &mut Vec<u8>, fill: impl FnOnce(&mut StructWriter<'_>)) {
    fill(&mut StructWriter { out, last_id: 0 });
    out.push(0);
}

/// Writes the fields of one struct, which must come in the order of their ids.
pub(crate) struct StructWriter<'a> {
    out: &'a mut Vec<u8>,
    last_id: FieldId,
}

impl StructWriter<'_> {
    fn header(&mut self, id: FieldId, kind: u8) -> &mut Vec<u8> {
        match id - std::mem::replace(&mut self.last_id, id) {
            step @ 1..16 => self.out.push((step as u8) << 4 | kind),
            _ => {
                self.out.push(kind);
                integer(id, self.out);
            }
        }
        self.out
    }

    pub(crate) fn bool(&mut self, id: FieldId, value: bool) {
        self.header(id, boolean(value));
    }

    pub(crate) fn i8(&mut self, id: FieldId, value: u8) {
        self.header(id, I8).push(value);
    }

    pub(crate) fn i16(&mut self, id: FieldId, value: i16) {
        integer(value.into(), self.header(id, I16));
    }

    pub(crate) fn i32(&mut self, id: FieldId, value: i32) {
        integer(value.into(), self.header(id, I32));
    }

    pub(crate) fn optional_i32(&mut self, id: FieldId, value: Option<i32>) {
        if let Some(value) = value {
            self.i32(id, value);
        }
    }

    pub(crate) fn i64(&mut self, id: FieldId, value: u64) {
        integer(value as i64, self.header(id, I64));
    }

    pub(crate) fn double(&mut self, id: FieldId, value: f64) {
        self.header(id, DOUBLE).extend(value.to_le_bytes());
    }

    pub(crate) fn binary(&mut self, id: FieldId, bytes: impl AsRef<[u8]>) {
        binary(bytes.as_ref(), self.header(id, BINARY));
    }

    pub(crate) fn nested(&mut self, id: FieldId, fill: impl FnOnce(&mut StructWriter<'_>)) {
        write_struct(self.header(id, STRUCT), fill);
    }

    /// A field that holds a struct without fields, as the members of many unions are.
    pub(crate) fn empty(&mut self, id: FieldId) {
        self.nested(id, |_| {});
    }

    /// A field that holds a struct that is encoded already.
    pub(crate) fn encoded(&mut self, id: FieldId, bytes: &[u8]) {
        self.header(id, STRUCT).extend_from_slice(bytes);
    }

    fn list(&mut self, id: FieldId, kind: u8, len: usize) -> &mut Vec<u8> {
        let out = self.header(id, LIST);
        out.push((len.min(15) as u8) << 4 | kind);
        if len >= 15 {
            write_varint(len as u64, out);
        }
        out
    }

    pub(crate) fn bools(&mut self, id: FieldId, values: impl ExactSizeIterator<Item = bool>) {
        self.list(id, BOOLEAN_TRUE, values.len())
            .extend(values.map(boolean));
    }

    pub(crate) fn i32s(&mut self, id: FieldId, values: impl ExactSizeIterator<Item = i32>) {
        let out = self.list(id, I32, values.len());
        values.for_each(|value| integer(value.into(), out));
    }

    pub(crate) fn i64s(&mut self, id: FieldId, values: impl ExactSizeIterator<Item = u64>) {
        let out = self.list(id, I64, values.len());
        values.for_each(|value| integer(value as i64, out));
    }

    pub(crate) fn binaries(
        &mut self,
        id: FieldId,
        values: impl ExactSizeIterator<Item: AsRef<[u8]>>,
    ) {
        let out = self.list(id, BINARY, values.len());
        values.for_each(|value| binary(value.as_ref(), out));
    }

    pub(crate) fn structs<I: IntoIterator<IntoIter: ExactSizeIterator>>(
        &mut self,
        id: FieldId,
        items: I,
        mut fill: impl FnMut(&mut StructWriter<'_>, I::Item),
    ) {
        let items = items.into_iter();
        let out = self.list(id, STRUCT, items.len());
        items.for_each(|item| write_struct(out, |fields| fill(fields, item)));
    }

    /// A list of `len` structs that are encoded already, end to end.
    pub(crate) fn encoded_structs(&mut self, id: FieldId, len: usize, bytes: &[u8]) {
        self.list(id, STRUCT, len).extend_from_slice(bytes);
    }
}
