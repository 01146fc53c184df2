//! Describes a file from its footer.

use std::sync::Arc;

use arrow_array::Datum;
use arrow_ord::ord::make_comparator;
use arrow_schema::DataType;
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::schema::types::ColumnDescriptor;

use super::super::bounds::{bound, is_nan};
use super::footer::{Chunk, Footer};
use super::thrift::{Thrift, damaged};
use super::{encoding, pages, schema};
use crate::array::types::value_type;
use crate::codec::decoder::FileMetadata;
use crate::codec::request::ScanRequest;
use crate::error::Result;
use crate::info::{Bound, ColumnInfo, GroupInfo};
use crate::schema::projection::Selection;

/// The numbers of the orders that a file can declare for a column's bounds.
const ORDER_OF_TYPE: i64 = 1;
const TOTAL_ORDER_OF_FLOATS: i64 = 2;
const ORDER_OF_INT96: i64 = 3;

pub(super) fn describe(footer: Arc<Footer>, options: &ScanRequest) -> Result<FileMetadata> {
    let (schema, nodes) = schema::convert(&footer, options)?;
    let mut info = FileMetadata::new(Selection::new(&schema, &options.columns)?.schema);
    let groups = footer.groups.iter().map(|group| GroupInfo {
        rows: group.rows,
        range: group.range(),
        columns: Vec::new(),
    });
    info.groups = groups.collect();
    let (mut leaves, mut path_bytes) = (Vec::new(), 0_u64);
    nodes
        .iter()
        .for_each(|node| node.each_leaf(&mut |leaf| leaves.push(leaf)));
    for leaf in leaves {
        let column = footer.elements.descriptor.column(leaf.leaf);
        let (basics, path) = (column.get_basic_info(), column.path().parts().to_vec());
        // Each row group gets a copy of the path.
        path_bytes +=
            path.iter().map(|name| name.len() as u64 + 1).sum::<u64>() * footer.groups.len() as u64;
        options
            .limits
            .check(crate::Limit::MetadataSize, path_bytes)?;
        let named = ColumnInfo {
            path,
            field_id: basics.has_id().then(|| basics.id()),
            ..ColumnInfo::default()
        };
        let order = footer.orders.get(leaf.leaf).copied();
        // Before 1.8.0, parquet-mr kept such bounds in buffers that it went on to reuse, and some
        // of those versions did not give their name (PARQUET-251 and PARQUET-297).
        let may_be_overwritten = order.is_none()
            && is_bytes(&column)
            && (footer.writer.as_deref().is_none_or(str::is_empty)
                || footer.is_from_java_before([1, 8, 0]));
        let order = if may_be_overwritten || footer.elements.unordered.contains(&leaf.leaf) {
            Some(0)
        } else {
            order
        };
        for (group, described) in footer.groups.iter().zip(&mut info.groups) {
            let chunk = chunk_info(
                &group.chunks[leaf.leaf],
                &column,
                value_type(leaf.field.data_type()),
                order,
                named.clone(),
            );
            described
                .columns
                .push(chunk.map_err(|cause| damaged("the footer", cause).at(footer.start))?);
        }
        let chunks: Vec<_> = info
            .groups
            .iter()
            .filter_map(|group| group.columns.last())
            .collect();
        info.columns.push(combine(&chunks, named));
    }
    info.rows = footer.groups.iter().map(|group| group.rows).sum();
    (info.writer, info.metadata) = (footer.writer.clone(), footer.metadata.clone());
    info.parsed = Some(footer);
    Ok(info)
}

fn is_bytes(column: &ColumnDescriptor) -> bool {
    matches!(
        column.physical_type(),
        Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY
    )
}

fn chunk_info(
    chunk: &Chunk,
    column: &ColumnDescriptor,
    data_type: &DataType,
    order: Option<i64>,
    mut info: ColumnInfo,
) -> Result<ColumnInfo> {
    info.codecs
        .extend(pages::codec(chunk.codec).map(|codec| codec.0));
    info.encodings.extend(
        (0..32)
            .filter(|number| chunk.encodings >> number & 1 == 1)
            .map(encoding::name),
    );
    (info.bytes, info.uncompressed_bytes, info.values) = (
        Some(chunk.bytes()),
        Some(chunk.uncompressed),
        Some(chunk.values),
    );
    if chunk.statistics.is_empty() {
        return Ok(info);
    }
    // The format puts each maximum before its minimum.
    let (mut legacy, mut current, mut exact) = ([None; 2], [None; 2], [None; 2]);
    Thrift::new(&chunk.statistics).fields(|thrift, id| {
        match id {
            1 | 2 => legacy[id as usize - 1] = Some(thrift.bytes()?),
            3 => info.nulls = thrift.int()?.try_into().ok(),
            5 | 6 => current[id as usize - 5] = Some(thrift.bytes()?),
            7 | 8 => exact[id as usize - 7] = Some(thrift.bool()?),
            9 => info.nans = thrift.int()?.try_into().ok(),
            _ => {}
        }
        Ok(())
    })?;
    let is_bytes = is_bytes(column);
    let is_int96 = column.physical_type() == Physical::INT96;
    let has_order = !is_int96 && column.converted_type() != ConvertedType::INTERVAL;
    let bounds = match order {
        Some(ORDER_OF_TYPE | TOTAL_ORDER_OF_FLOATS) if has_order && current != [None; 2] => current,
        Some(ORDER_OF_INT96) if is_int96 => current,
        // The legacy bounds compare everything as signed, bytes too.
        None | Some(ORDER_OF_TYPE)
            if has_order
                && (legacy[0] == legacy[1] || !(is_bytes || data_type.is_unsigned_integer())) =>
        {
            legacy
        }
        _ => return Ok(info),
    };
    // A writer that let a NaN into one bound compared wrongly for the other too.
    if bounds
        .iter()
        .flatten()
        .any(|plain| is_nan(plain, data_type))
    {
        return Ok(info);
    }
    let may_be_shortened = is_bytes && !data_type.is_numeric();
    [info.max, info.min] = [0, 1].map(|which| {
        let mut plain = bounds[which]?.to_vec();
        // Where a bound is zero, the values may hold either zero.
        if let [rest @ .., last @ (0 | 0x80)] = &mut plain[..]
            && data_type.is_floating()
            && order != Some(TOTAL_ORDER_OF_FLOATS)
            && rest.iter().all(|byte| *byte == 0)
        {
            *last = [0, 0x80][which];
        }
        bound(
            &plain,
            column,
            data_type,
            exact[which].unwrap_or(!may_be_shortened),
        )
    });
    Ok(info)
}

/// What the chunks of one column add up to. A figure that one of them lacks is not known.
fn combine(chunks: &[&ColumnInfo], mut whole: ColumnInfo) -> ColumnInfo {
    for chunk in chunks {
        add_new(&mut whole.codecs, &chunk.codecs);
        add_new(&mut whole.encodings, &chunk.encodings);
    }
    let sum = |figure: fn(&ColumnInfo) -> Option<u64>| {
        chunks
            .iter()
            .try_fold(0_u64, |sum, it| sum.checked_add(figure(it)?))
    };
    let has_values =
        |it: &&&ColumnInfo| it.values != Some(it.nulls.unwrap_or(0) + it.nans.unwrap_or(0));
    let extreme = |bound: fn(&ColumnInfo) -> Option<&Bound>, better: std::cmp::Ordering| {
        let mut bounds = chunks.iter().filter(has_values).map(|it| bound(it));
        let first = bounds.next()??;
        let best = bounds.try_fold(first, |best, next| {
            let order =
                make_comparator(next?.value.get().0, best.value.get().0, Default::default())
                    .ok()?(0, 0);
            if order == better || (order.is_eq() && next?.exact) {
                next
            } else {
                Some(best)
            }
        });
        best.cloned()
    };
    ColumnInfo {
        bytes: sum(|it| it.bytes),
        uncompressed_bytes: sum(|it| it.uncompressed_bytes),
        values: sum(|it| it.values),
        nulls: sum(|it| it.nulls),
        nans: sum(|it| it.nans).filter(|_| !chunks.is_empty()),
        min: extreme(|it| it.min.as_ref(), std::cmp::Ordering::Less),
        max: extreme(|it| it.max.as_ref(), std::cmp::Ordering::Greater),
        ..whole
    }
}

fn add_new<T: Clone + PartialEq>(all: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !all.contains(item) {
            all.push(item.clone());
        }
    }
}
