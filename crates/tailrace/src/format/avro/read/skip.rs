//! Skips a value without decoding it.

use crate::error::Result;
use crate::format::avro::binary::{
    corrupt, take, take_bytes, take_item_count, take_long, take_size,
};
use crate::format::avro::schema::{Schema, TypeId, TypeKind, check_depth};
use crate::kernel::varint::Portable;
use crate::settings::limits::Limits;

pub(super) struct Skipper<'a> {
    pub(super) schema: &'a Schema,
    pub(super) limits: &'a Limits,
}

impl Skipper<'_> {
    pub(super) fn value(&self, mut id: TypeId, input: &mut &[u8], depth: usize) -> Result<()> {
        if let TypeKind::Union(branches) = &self.schema[id].kind {
            id = *branches
                .get(take_size(Portable, input)?)
                .ok_or_else(no_such_branch)?;
        }
        if let Some(size) = self.schema[id].size {
            return take(input, size).map(drop);
        }
        match &self.schema[id].kind {
            TypeKind::Bytes | TypeKind::String => take_bytes(Portable, input).map(drop),
            TypeKind::Record(record) => {
                check_depth(self.limits, depth)?;
                record
                    .stored
                    .iter()
                    .try_for_each(|field| self.value(*field, input, depth + 1))
            }
            TypeKind::Array(items) => self.items(*items, false, input, depth + 1),
            TypeKind::Map(values) => self.items(*values, true, input, depth + 1),
            _ => take_long(Portable, input).map(drop),
        }
    }

    fn items(&self, id: TypeId, have_keys: bool, input: &mut &[u8], depth: usize) -> Result<()> {
        check_depth(self.limits, depth)?;
        let size = self.schema[id].size.filter(|_| !have_keys);
        loop {
            let (count, bytes) = take_item_count(Portable, input)?;
            if count == 0 {
                return Ok(());
            }
            let all =
                size.map(|size| size.saturating_mul(usize::try_from(count).unwrap_or(usize::MAX)));
            // A block that states its size is skipped whole (Avro specification, "Arrays").
            if let Some(bytes) = all.or(bytes) {
                take(input, bytes)?;
                continue;
            }
            for _ in 0..count {
                if have_keys {
                    take_bytes(Portable, input)?;
                }
                self.value(id, input, depth)?;
            }
        }
    }
}

#[cold]
pub(super) fn no_such_branch() -> crate::error::Error {
    corrupt("a value names a branch that its union does not have")
}
