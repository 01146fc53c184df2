//! What is the same about a leaf column in every row group.

use arrow_schema::DataType;
use parquet::schema::types::SchemaDescriptor;

use super::convert::Conversion;
use super::options::ParquetReadOptions;
use super::schema::{Node, Place};
use crate::array::types::value_type;
use crate::codec::request::ScanRequest;
use crate::settings::limits::Limits;

pub(super) struct Leaf {
    /// Its number in the file.
    pub(super) index: usize,
    /// Its dotted path, as the caller would select it.
    pub(super) name: String,
    pub(super) place: Place,
    /// The type of its values.
    pub(super) data_type: DataType,
    /// The type of its keys, if it is read as a dictionary.
    pub(super) key_type: Option<DataType>,
    pub(super) conversion: Conversion,
    /// Whether its arrays point into pages.
    pub(super) lends_pages: bool,
    /// The most entries that the run ends and keys of the fields around it can count.
    pub(super) max_entries: usize,
    /// The most slots that one null stands for, which is more than none in a fixed-size list.
    pub(super) padding: usize,
    pub(super) verifies_checksums: bool,
    pub(super) limits: Limits,
}

/// How many different keys, or offsets from zero, an integer type has.
pub(super) fn capacity(integer: &DataType) -> usize {
    let bits =
        8 * integer.primitive_width().unwrap_or(8) - usize::from(integer.is_signed_integer());
    1_usize.checked_shl(bits as u32).unwrap_or(usize::MAX)
}

impl Leaf {
    /// The leaves of `nodes`, depth first.
    pub(super) fn all(
        nodes: &[Node],
        descriptor: &SchemaDescriptor,
        options: &ScanRequest,
    ) -> Vec<Self> {
        let verifies_checksums = !options.by_format.get::<ParquetReadOptions>().skip_checksums;
        let mut leaves = Vec::new();
        let top = nodes
            .iter()
            .rev()
            .map(|node| (node, node.field.name().clone(), i32::MAX as usize, 0_usize));
        let mut pending: Vec<_> = top.collect();
        while let Some((node, name, mut max_entries, mut padding)) = pending.pop() {
            let (mut data_type, mut key_type) = (node.field.data_type(), None);
            loop {
                data_type = match data_type {
                    DataType::Dictionary(key, values) => {
                        if node.children.is_empty() && value_type(values) == &**values {
                            key_type = Some(DataType::clone(key));
                        } else {
                            max_entries = max_entries.min(capacity(key));
                        }
                        values
                    }
                    DataType::RunEndEncoded(ends, values) => {
                        max_entries = max_entries.min(capacity(ends.data_type()) - 1);
                        values.data_type()
                    }
                    _ => break,
                };
            }
            if let DataType::FixedSizeList(_, size) = data_type {
                padding = padding.max(1).saturating_mul(*size as usize);
            }
            let is_struct = matches!(data_type, DataType::Struct(_));
            pending.extend(node.children.iter().rev().map(|child| {
                let name = if is_struct {
                    format!("{name}.{}", child.field.name())
                } else {
                    name.clone()
                };
                (child, name, max_entries, padding)
            }));
            if node.children.is_empty() {
                leaves.push(Self {
                    index: node.leaf,
                    name,
                    place: node.place,
                    data_type: data_type.clone(),
                    key_type,
                    conversion: Conversion::new(&descriptor.column(node.leaf), data_type),
                    lends_pages: matches!(data_type, DataType::Utf8View | DataType::BinaryView),
                    max_entries,
                    padding,
                    verifies_checksums,
                    limits: options.limits,
                });
            }
        }
        leaves
    }
}
