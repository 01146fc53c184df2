//! The fingerprint that identifies a schema in a single-object message.

use std::collections::HashSet;

use serde_json::json;

use super::{Schema, TypeId, TypeKind};

impl Schema {
    /// The CRC-64-AVRO of the canonical form (Avro specification, "Schema Fingerprints").
    pub(crate) fn fingerprint(&self) -> u64 {
        const EMPTY: u64 = 0xc15d_213a_a4d7_a795;
        let shift = |sum: u64, _| sum >> 1 ^ (EMPTY * (sum & 1));
        let form = self.canonical(self.root, &mut HashSet::new());
        form.bytes()
            .fold(EMPTY, |sum, byte| (0..8).fold(sum ^ u64::from(byte), shift))
    }

    /// Avro specification, "Transforming into Parsing Canonical Form". A named type is spelt out
    /// once, and after that only named.
    fn canonical(&self, id: TypeId, defined: &mut HashSet<TypeId>) -> String {
        let name = json!(self[id].name.as_ref().map(ToString::to_string));
        if !name.is_null() && !defined.insert(id) {
            return name.to_string();
        }
        let mut inner = |id: &TypeId| self.canonical(*id, defined);
        match &self[id].kind {
            TypeKind::Fixed(size) => format!(r#"{{"name":{name},"type":"fixed","size":{size}}}"#),
            TypeKind::Enum(symbols) => format!(
                r#"{{"name":{name},"type":"enum","symbols":{}}}"#,
                json!(symbols.list)
            ),
            TypeKind::Array(items) => format!(r#"{{"type":"array","items":{}}}"#, inner(items)),
            TypeKind::Map(values) => format!(r#"{{"type":"map","values":{}}}"#, inner(values)),
            TypeKind::Union(branches) => format!(
                "[{}]",
                branches.iter().map(inner).collect::<Vec<_>>().join(",")
            ),
            TypeKind::Record(record) => {
                let fields = record.fields.iter();
                let fields = fields.map(|field| {
                    format!(
                        r#"{{"name":{},"type":{}}}"#,
                        json!(field.name),
                        inner(&field.type_id)
                    )
                });
                format!(
                    r#"{{"name":{name},"type":"record","fields":[{}]}}"#,
                    fields.collect::<Vec<_>>().join(",")
                )
            }
            primitive => format!("\"{}\"", primitive.type_name()),
        }
    }
}
