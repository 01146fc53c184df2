//! Reads a stored schema, and checks that a schema's types are ones that can exist.

use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType,
};
use arrow_ipc::convert::try_fb_to_schema;
use arrow_schema::{DataType, FieldRef, Schema, TimeUnit};

use super::corrupt;
use super::message::verified;
use crate::array::types::children;
use crate::error::{Error, ErrorKind, Result, error};
use crate::settings::limits::{Limit, Limits};

/// A schema as a stream or footer has it.
pub(super) struct StoredSchema {
    pub(super) schema: Schema,
    /// The id of each dictionary field, parents before children.
    pub(super) dictionary_ids: Vec<i64>,
    /// Whether the data's byte order is not this machine's.
    pub(super) foreign_order: bool,
}

impl StoredSchema {
    pub(super) fn parse(stored: arrow_ipc::Schema<'_>, limits: &Limits) -> Result<Self> {
        let mut walk = Walk {
            limits,
            fields: 0,
            dictionary_ids: Vec::new(),
        };
        stored
            .fields()
            .iter()
            .flatten()
            .try_for_each(|field| walk.visit(field, 1))?;
        let schema = match stored.endianness() {
            arrow_ipc::Endianness::Little => try_fb_to_schema(stored).map_err(corrupt)?,
            arrow_ipc::Endianness::Big => convert_big_endian(stored, limits)?,
            other => {
                return Err(error!(
                    Corrupt,
                    "the schema has the unknown byte order {}", other.0
                ));
            }
        };
        check_fields(schema.fields(), ErrorKind::Corrupt)?;
        let foreign_order = !stored.endianness().equals_to_target_endianness();
        Ok(Self {
            schema,
            dictionary_ids: walk.dictionary_ids,
            foreign_order,
        })
    }
}

/// arrow-ipc refuses big-endian decimals, so it gets a copy that claims to be little-endian.
fn convert_big_endian(stored: arrow_ipc::Schema<'_>, limits: &Limits) -> Result<Schema> {
    let table = stored._tab;
    let flag = table.loc() + usize::from(table.vtable().get(arrow_ipc::Schema::VT_ENDIANNESS));
    let mut copy = table.buf().to_vec();
    copy[flag..flag + 2].fill(0);
    copy[..4].copy_from_slice(&(table.loc() as u32).to_le_bytes());
    let copied = verified::<arrow_ipc::Schema<'_>>(&copy, "the schema", limits)?;
    try_fb_to_schema(copied).map_err(corrupt)
}

struct Walk<'a> {
    limits: &'a Limits,
    fields: u64,
    dictionary_ids: Vec<i64>,
}

impl Walk<'_> {
    fn visit(&mut self, field: arrow_ipc::Field<'_>, depth: u64) -> Result<()> {
        self.fields += 1;
        self.limits.check(Limit::Columns, self.fields)?;
        self.limits.check(Limit::Depth, depth)?;
        self.dictionary_ids
            .extend(field.dictionary().map(|dictionary| dictionary.id()));
        // arrow-ipc would wrap these round to a byte.
        let type_ids = field.type_as_union().and_then(|union| union.typeIds());
        if let Some(id) = type_ids.iter().flatten().find(|id| !(0..128).contains(id)) {
            return Err(error!(Corrupt, "a union has the type id {id}"));
        }
        field
            .children()
            .iter()
            .flatten()
            .try_for_each(|child| self.visit(child, depth + 1))
    }
}

/// Fails with `kind` on a type that `DataType` can spell but IPC cannot hold.
pub(super) fn check_fields<'a>(
    fields: impl IntoIterator<Item = &'a FieldRef>,
    kind: ErrorKind,
) -> Result<()> {
    fields.into_iter().try_for_each(|field| {
        let data_type = field.data_type();
        let checked = if is_possible(data_type) {
            check_fields(children(data_type), kind)
        } else {
            Err(Error::new(
                kind,
                format_args!("Arrow IPC has no such type as {data_type}"),
            ))
        };
        checked.map_err(|cause| cause.in_column(field.name()))
    })
}

fn is_possible(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Time32(unit) => matches!(unit, TimeUnit::Second | TimeUnit::Millisecond),
        Time64(unit) => matches!(unit, TimeUnit::Microsecond | TimeUnit::Nanosecond),
        Decimal32(precision, _) => (1..=Decimal32Type::MAX_PRECISION).contains(precision),
        Decimal64(precision, _) => (1..=Decimal64Type::MAX_PRECISION).contains(precision),
        Decimal128(precision, _) => (1..=Decimal128Type::MAX_PRECISION).contains(precision),
        Decimal256(precision, _) => (1..=Decimal256Type::MAX_PRECISION).contains(precision),
        FixedSizeBinary(size) | FixedSizeList(_, size) => *size >= 0,
        Map(entries, _) => matches!(entries.data_type(), Struct(pair) if pair.len() == 2),
        RunEndEncoded(ends, _) => ends.data_type().is_run_ends_type(),
        Dictionary(keys, values) => {
            keys.is_dictionary_key_type()
                && !matches!(**values, Dictionary(..))
                && is_possible(values)
        }
        _ => true,
    }
}
