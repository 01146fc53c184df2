//! What a writer's summary says of each column.

use std::collections::BTreeSet;

use parquet::schema::types::ColumnDescriptor;

use super::chunk::Chunk;
use super::page::Wire;
use super::plan::Column;
use super::statistics::Statistics;
use super::types::Order;
use crate::format::parquet::bounds::bound;
use crate::info::ColumnInfo;

/// One column's chunks in a file, taken together.
#[derive(Clone, Default)]
pub(super) struct Totals {
    size: u64,
    uncompressed_size: u64,
    encodings: BTreeSet<Wire>,
    statistics: Statistics,
}

impl Totals {
    pub(super) fn add(&mut self, chunk: &Chunk, column: &Column) {
        self.size += chunk.size;
        self.uncompressed_size += chunk.uncompressed_size;
        self.encodings.extend(chunk.encodings());
        self.statistics
            .merge(&chunk.statistics, column.leaf.storage);
    }

    pub(super) fn into_info(self, column: &Column, descriptor: &ColumnDescriptor) -> ColumnInfo {
        let (leaf, statistics) = (&column.leaf, self.statistics);
        let side = |side: usize| {
            let extreme = &statistics.bounds.as_ref()?[side];
            bound(&extreme.bytes, descriptor, &leaf.value_type, extreme.exact)
        };
        ColumnInfo {
            path: leaf.path.clone(),
            field_id: leaf.field_id,
            codecs: vec![column.compression.codec()],
            encodings: self
                .encodings
                .into_iter()
                .map(|it| it.name().to_owned())
                .collect(),
            bytes: Some(self.size),
            uncompressed_bytes: Some(self.uncompressed_size),
            values: Some(statistics.slots),
            nulls: Some(statistics.nulls),
            nans: (column.statistics && leaf.storage.order() == Order::Float)
                .then_some(statistics.nans),
            min: side(0),
            max: side(1),
        }
    }
}
