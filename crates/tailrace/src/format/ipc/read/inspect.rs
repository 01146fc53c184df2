//! Describes an input from its messages' metadata alone.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::DataType;

use super::plan::{BatchPlan, ColumnSpan, FieldPlan};
use crate::codec::decoder::FileMetadata;
use crate::compress::Codec;
use crate::error::{Result, error};
use crate::format::ipc::batch_layout::BatchLayout;
use crate::info::{ColumnInfo, GroupInfo};
use crate::schema::column_path::field_id;

/// A description of an input that has no batches yet.
pub(super) fn empty_metadata(plan: &BatchPlan) -> Box<FileMetadata> {
    let column = |node: &FieldPlan| ColumnInfo {
        path: vec![node.field.name().clone()],
        field_id: field_id(&node.field),
        encodings: node
            .dictionary
            .map(|_| "DICTIONARY".to_owned())
            .into_iter()
            .collect(),
        bytes: Some(0),
        uncompressed_bytes: Some(0),
        values: Some(0),
        // These have no validity bitmap, so their null count cannot be known without the body.
        nulls: (!matches!(
            node.stored,
            DataType::Union(..) | DataType::RunEndEncoded(..)
        ))
        .then_some(0),
        ..ColumnInfo::default()
    };
    let mut info = FileMetadata::new(Arc::clone(&plan.schema));
    info.columns = plan.columns.iter().map(column).collect();
    Box::new(info)
}

/// Counts a batch whose layout was checked.
pub(super) fn add_batch(
    info: &mut FileMetadata,
    plan: &BatchPlan,
    range: Range<u64>,
    layout: &BatchLayout,
) -> Result<()> {
    let rows = layout.rows as u64;
    info.rows = info
        .rows
        .checked_add(rows)
        .ok_or_else(|| error!(Corrupt, "the batches claim over 2^64 rows"))?;
    info.groups.push(GroupInfo {
        rows,
        range,
        ..GroupInfo::default()
    });
    for (index, (column, node)) in info.columns.iter_mut().zip(&plan.columns).enumerate() {
        let span = plan.span(index, layout);
        let (len, nulls) = layout.node(span.nodes.start);
        if len != rows {
            return Err(error!(Corrupt, "{len} values in a batch of {rows} rows")
                .in_column(node.field.name()));
        }
        let nulls = if node.stored == DataType::Null {
            Some(len)
        } else {
            u64::try_from(nulls).ok()
        };
        column.values = Some(info.rows);
        column.nulls = column.nulls.zip(nulls).map(|(sum, nulls)| sum + nulls);
        add_buffers(column, span, layout);
    }
    Ok(())
}

/// Counts a dictionary's bytes with the first column that uses it.
pub(super) fn add_dictionary(
    info: &mut FileMetadata,
    plan: &BatchPlan,
    id: i64,
    layout: &BatchLayout,
) -> Result<()> {
    let dictionary = &plan.dictionaries[plan.dictionary_of_id(id)?];
    add_buffers(
        &mut info.columns[dictionary.column],
        dictionary.span(layout)?,
        layout,
    );
    Ok(())
}

fn add_buffers(column: &mut ColumnInfo, span: ColumnSpan, layout: &BatchLayout) {
    let bytes: u64 = span
        .buffers
        .map(|index| layout.buffer(index).len() as u64)
        .sum();
    column.bytes = column.bytes.map(|sum| sum.saturating_add(bytes));
    // A compressed buffer's uncompressed size is only in the body.
    let uncompressed = column
        .uncompressed_bytes
        .filter(|_| layout.codec == Codec::None);
    column.uncompressed_bytes = uncompressed.map(|sum| sum.saturating_add(bytes));
    if !column.codecs.contains(&layout.codec) {
        column.codecs.push(layout.codec);
    }
}
