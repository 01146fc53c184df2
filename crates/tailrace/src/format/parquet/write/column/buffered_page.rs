//! Holds the rows of a page that cannot be encoded yet.

use super::page::PageEncoder;
use crate::format::parquet::encoding::values::Values;
use crate::format::parquet::metadata::types::PhysicalType;
use crate::format::parquet::write::shred::levels::PageLevels;

/// Levels and values that were copied out of their batches.
pub(crate) struct BufferedPage {
    pub(crate) levels: PageLevels,
    pub(crate) values: Values<'static>,
}

impl BufferedPage {
    pub(crate) fn new(page_encoder: PageEncoder<'_>) -> Self {
        let leaf = &page_encoder.column.leaf;
        let physical = if leaf.keys.is_some() {
            PhysicalType::Int32
        } else {
            leaf.column_type.physical
        };
        Self {
            levels: PageLevels::all_valid(0),
            values: Values::empty(physical),
        }
    }

    pub(crate) fn append(
        &mut self,
        page_encoder: PageEncoder<'_>,
        levels: &PageLevels,
        values: &Values<'_>,
    ) {
        self.levels
            .append(levels, page_encoder.column.leaf.max_definition);
        self.values.append(values);
    }

    pub(crate) fn memory(&self) -> usize {
        self.levels.memory() + self.values.memory()
    }
}
