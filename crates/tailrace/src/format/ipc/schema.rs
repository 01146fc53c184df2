//! Parses the schema of a stream or a footer (Columnar Format, "Schema message").

use arrow_ipc::convert::try_fb_to_schema;
use arrow_schema::Schema;

use super::types::check_fields;
use super::verify::{corrupt, verified};
use crate::array::types::map_schema;
use crate::error::{ErrorKind, Result, error};
use crate::schema::foreign_metadata::without_empty_zone;
use crate::settings::limits::{Limit, Limits};

/// The schema of a stream or a footer, with what Arrow's `Schema` leaves out.
pub(super) struct IpcSchema {
    pub(super) schema: Schema,
    /// The id of each dictionary field, parents before children.
    pub(super) dictionary_ids: Vec<i64>,
    /// Whether the data's endianness differs from this machine's (Columnar Format, "Byte Order").
    pub(super) needs_byte_swap: bool,
}

impl IpcSchema {
    pub(super) fn parse(stored: arrow_ipc::Schema<'_>, limits: &Limits) -> Result<Self> {
        let mut visitor = FieldVisitor {
            limits,
            fields: 0,
            dictionary_ids: Vec::new(),
        };
        stored
            .fields()
            .iter()
            .flatten()
            .try_for_each(|field| visitor.visit(field, 1))?;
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
        let schema = map_schema(&schema, &without_empty_zone);
        let needs_byte_swap = !stored.endianness().equals_to_target_endianness();
        Ok(Self {
            schema,
            dictionary_ids: visitor.dictionary_ids,
            needs_byte_swap,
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

/// Checks the limits on a schema before it is converted, and collects its dictionary ids.
struct FieldVisitor<'a> {
    limits: &'a Limits,
    fields: u64,
    dictionary_ids: Vec<i64>,
}

impl FieldVisitor<'_> {
    fn visit(&mut self, field: arrow_ipc::Field<'_>, depth: u64) -> Result<()> {
        self.fields += 1;
        self.limits.check(Limit::Columns, self.fields)?;
        self.limits.check(Limit::Depth, depth)?;
        self.dictionary_ids
            .extend(field.dictionary().map(|dictionary| dictionary.id()));
        // arrow-ipc would silently truncate these to 8 bits.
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
