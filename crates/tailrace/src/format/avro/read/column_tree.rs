//! Numbers the columns that records are decoded into, nested ones included.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, Field, FieldRef, SchemaRef};
use bytes::Bytes;

use crate::array::types::{children, map_schema};
use crate::codec::request::ScanRequest;
use crate::error::{Error, Result, error};
use crate::format::avro::AvroReadOptions;
use crate::format::avro::schema::{
    MappingOptions, Schema, is_reserved, is_too_fine, symbols_of, to_arrow, type_name_of,
    with_storage_type,
};
use crate::schema::binary_metadata::to_text;
use crate::schema::calendar::{Calendar, Rebase};
use crate::schema::projection::Selection;
use crate::settings::limits::Limits;

/// The selected fields of a reader schema, as a tree whose nodes are stored in a flat list.
pub(crate) struct ColumnTree {
    pub(crate) schema: SchemaRef,
    /// The schema that the nodes have. It differs in the storage of extension types.
    pub(super) decoded: SchemaRef,
    pub(super) reader: Arc<Schema>,
    pub(super) nodes: Vec<ColumnNode>,
    pub(super) limits: Limits,
}

/// The node whose children are the batch's columns.
pub(super) const ROOT: usize = 0;
/// The node that operations on skipped values refer to.
pub(super) const SKIPPED: usize = 1;

/// Added to a batch's estimate for each node. The estimate also caps the batch, so changing this
/// moves batch boundaries.
const SLACK_BYTES: usize = 256;

pub(super) struct ColumnNode {
    pub(super) field: FieldRef,
    pub(super) buffer_kind: BufferKind,
    pub(super) children: Vec<usize>,
    /// The dictionary of an enum.
    pub(super) symbols: Option<ArrayRef>,
    pub(super) rebase: Option<Rebase>,
    parent: usize,
}

/// What a node's [`ColumnBuffers`](super::column::ColumnBuffers) holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BufferKind {
    Null,
    /// Values of this many bytes, which is never 0. A boolean takes one byte.
    Fixed(usize),
    /// Offsets and bytes.
    Binary,
    /// Offsets, and bytes that must be UTF-8.
    Utf8,
    /// Offsets, and a count of items.
    List,
    /// A count of rows, if it is nullable.
    Struct,
    /// A type id for each value.
    Union,
}

impl ColumnTree {
    /// `header` is the file's metadata, and is empty for messages.
    pub(crate) fn new(
        reader: Arc<Schema>,
        header: &[(String, Bytes)],
        options: &ScanRequest,
    ) -> Result<Self> {
        let depth = options.by_format.get::<AvroReadOptions>().recursion_depth;
        let mapping = MappingOptions {
            views: options.views,
            recursion_depth: depth.unwrap_or(1),
            limits: &options.limits,
        };
        let mut whole = to_arrow(&reader, mapping)?;
        whole.fields = options.casts.with_text_as_bytes(&whole.fields)?;
        let user_metadata = header.iter().filter(|(key, _)| !is_reserved(key));
        whole
            .metadata
            .extend(user_metadata.map(|(key, value)| to_text(key, value)));
        let calendar = Calendar::take(&mut whole.metadata, options.writer_zone);
        let decoded = Selection::new(&Arc::new(whole), &options.columns)?.schema;
        let schema =
            Some(map_schema(&decoded, &with_storage_type)).filter(|schema| *schema != *decoded);
        let mut tree = Self {
            schema: schema.map_or_else(|| Arc::clone(&decoded), Arc::new),
            decoded,
            reader,
            nodes: Vec::new(),
            limits: options.limits.for_values(),
        };
        tree.add(
            Field::new_struct("", tree.decoded.fields().clone(), false).into(),
            ROOT,
        );
        tree.add(Field::new("", DataType::Null, true).into(), ROOT);
        let mut next = 0;
        while let Some(node) = tree.nodes.get(next) {
            if let (None, BufferKind::Null, Some(name)) =
                (depth, node.buffer_kind, type_name_of(node.field.metadata()))
            {
                let remedy = "set the option avro.recursion-depth to the number of levels to read";
                return Err(tree.name_column(
                    error!(
                        Unsupported,
                        "the record `{name}` refers to itself; {remedy}"
                    ),
                    next,
                ));
            }
            let field = Arc::clone(&node.field);
            if is_too_fine(field.metadata()) {
                return Err(tree.name_column(
                    error!(
                        Unsupported,
                        "Arrow has no decimal with over 76 digits after the point"
                    ),
                    next,
                ));
            }
            tree.nodes[next].rebase = calendar.rebase(field.data_type(), false);
            let children = children(field.data_type()).into_iter();
            tree.nodes[next].children = children
                .map(|child| tree.add(Arc::clone(child), next))
                .collect();
            next += 1;
        }
        Ok(tree)
    }

    fn add(&mut self, field: FieldRef, parent: usize) -> usize {
        let buffer_kind = match field.data_type() {
            DataType::Null => BufferKind::Null,
            DataType::Boolean => BufferKind::Fixed(1),
            DataType::Dictionary(..) => BufferKind::Fixed(4),
            DataType::Binary | DataType::BinaryView => BufferKind::Binary,
            DataType::Utf8 | DataType::Utf8View => BufferKind::Utf8,
            DataType::List(_) | DataType::Map(..) => BufferKind::List,
            DataType::Struct(_) | DataType::FixedSizeBinary(0) => BufferKind::Struct,
            DataType::FixedSizeBinary(width) => BufferKind::Fixed(*width as usize),
            DataType::Union(..) => BufferKind::Union,
            primitive => primitive
                .primitive_width()
                .map_or(BufferKind::Null, BufferKind::Fixed),
        };
        let symbols = symbols_of(field.metadata())
            .map(|symbols| Arc::new(StringArray::from(symbols)) as ArrayRef);
        self.nodes.push(ColumnNode {
            field,
            buffer_kind,
            children: Vec::new(),
            symbols,
            rebase: None,
            parent,
        });
        self.nodes.len() - 1
    }

    /// Adds the path of `node` to an error, unless the error already names a deeper column.
    #[cold]
    pub(super) fn name_column(&self, mut error: Error, mut node: usize) -> Error {
        if error.column().is_none() {
            while node > SKIPPED {
                error = error.in_column(self.nodes[node].field.name());
                node = self.nodes[node].parent;
            }
        }
        error
    }

    /// A generous estimate of the memory that `rows` records of `encoded` bytes take as arrays.
    pub(crate) fn estimate_bytes(&self, rows: usize, encoded: usize) -> usize {
        let width = |node: &ColumnNode| {
            if let BufferKind::Fixed(width) = node.buffer_kind {
                width.min(32)
            } else {
                4
            }
        };
        let row: usize = self.nodes.iter().map(width).sum();
        let growth = if self
            .nodes
            .iter()
            .any(|node| node.buffer_kind == BufferKind::List)
        {
            3
        } else {
            1
        };
        let values = rows
            .saturating_mul(row)
            .saturating_add(encoded.saturating_mul(growth));
        values
            .saturating_add(values / 8)
            .saturating_add(SLACK_BYTES * self.nodes.len())
    }
}
