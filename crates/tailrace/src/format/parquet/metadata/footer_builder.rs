//! Encodes the end of a file: the page index, and then `FileMetaData`.

use std::collections::HashSet;
use std::ops::Range;

use super::column_chunk::ColumnMetaData;
use super::footer::{CREATED_BY_PREFIX, MAGIC};
use super::ids;
use super::page_index::{PageLocation, encode_offset_index};
use super::schema_element::EncodedSchema;
use super::statistics::Statistics;
use super::thrift::encode::{StructWriter, write_struct};
use crate::error::{Result, error};

/// The parts of the footer that are the same in every file of a writer.
#[derive(Clone)]
pub(crate) struct FooterTemplate {
    pub(crate) version: i32,
    pub(crate) schema: EncodedSchema,
    pub(crate) key_value_metadata: Vec<(String, Vec<u8>)>,
    pub(crate) sorting_columns: Vec<SortKey>,
}

/// `SortingColumn`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SortKey {
    pub(crate) column: usize,
    pub(crate) descending: bool,
    pub(crate) nulls_first: bool,
}

/// Where a chunk's encoded metadata lies in the buffers of a [`FooterBuilder`].
pub(crate) struct ChunkEntry {
    metadata: Range<usize>,
    /// For floats, the same without min and max.
    unbounded: Range<usize>,
    column_index: Range<usize>,
    offset_index: Range<usize>,
}

pub(crate) struct RowGroupEntry {
    pub(crate) rows: u64,
    pub(crate) file_offset: u64,
    pub(crate) compressed_size: u64,
    pub(crate) uncompressed_size: u64,
    pub(crate) chunks: Vec<ChunkEntry>,
}

/// Collects the metadata of one file. Each chunk's is encoded at once, to save memory.
#[derive(Default)]
pub(crate) struct FooterBuilder {
    row_groups: Vec<RowGroupEntry>,
    column_metadata: Vec<u8>,
    unbounded_metadata: Vec<u8>,
    /// The columns that have a NaN. They get no min and max in any row group, since DataFusion takes
    /// those that there are for the bounds of the whole file.
    nan_columns: HashSet<usize>,
    column_indexes: Vec<u8>,
    offset_indexes: Vec<u8>,
}

/// The part of `out` that `write` adds.
fn appended(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> Range<usize> {
    let start = out.len();
    write(out);
    start..out.len()
}

impl FooterBuilder {
    /// `column_index` is encoded already. It or `pages` is empty if the chunk has no such index.
    pub(crate) fn add_chunk(
        &mut self,
        column: usize,
        mut metadata: ColumnMetaData<'_>,
        column_index: &[u8],
        pages: impl ExactSizeIterator<Item = PageLocation>,
    ) -> ChunkEntry {
        let whole = appended(&mut self.column_metadata, |out| metadata.encode(out));
        let mut unbounded = 0..0;
        if let Some(Statistics {
            null_count,
            nan_count: nan_count @ Some(nans),
            ..
        }) = metadata.statistics
        {
            self.nan_columns.extend((nans > 0).then_some(column));
            metadata.statistics = Some(Statistics {
                null_count,
                nan_count,
                ..Statistics::default()
            });
            unbounded = appended(&mut self.unbounded_metadata, |out| metadata.encode(out));
        }
        ChunkEntry {
            metadata: whole,
            unbounded,
            column_index: appended(&mut self.column_indexes, |out| {
                out.extend_from_slice(column_index)
            }),
            offset_index: appended(&mut self.offset_indexes, |out| {
                if pages.len() > 0 {
                    encode_offset_index(pages, out);
                }
            }),
        }
    }

    pub(crate) fn add_row_group(&mut self, row_group: RowGroupEntry) {
        self.row_groups.push(row_group);
    }

    /// About how many bytes [`finish`](Self::finish) gives.
    pub(crate) fn estimated_size(&self, template: &FooterTemplate) -> usize {
        self.column_indexes.len() + self.offset_indexes.len() + self.estimated_footer_size(template)
    }

    fn estimated_footer_size(&self, template: &FooterTemplate) -> usize {
        let schema = &template.schema;
        let pairs = template.key_value_metadata.iter();
        let key_values: usize = pairs.map(|(key, value)| key.len() + value.len() + 8).sum();
        let fixed = 64 + schema.bytes.len() + key_values + 3 * schema.columns;
        let row_groups = self.row_groups.len() * (32 + 24 * schema.columns);
        fixed + row_groups + self.column_metadata.len()
    }

    /// The rest of a file whose row groups end at `offset`, in three pieces.
    pub(crate) fn finish(self, template: &FooterTemplate, offset: u64) -> Result<[Vec<u8>; 3]> {
        let mut footer = Vec::with_capacity(self.estimated_footer_size(template));
        write_struct(&mut footer, |fields| {
            self.encode_file(template, offset, fields)
        });
        let len = i32::try_from(footer.len()).map_err(|_| {
            error!(
                Limit,
                "a Parquet footer holds under 2 GiB; write larger row groups or smaller files"
            )
        })?;
        footer.extend(len.to_le_bytes().iter().chain(MAGIC));
        Ok([self.column_indexes, self.offset_indexes, footer])
    }

    fn encode_file(
        &self,
        template: &FooterTemplate,
        index_offset: u64,
        fields: &mut StructWriter<'_>,
    ) {
        use ids::FileMetaData as Id;
        let schema = &template.schema;
        fields.i32(Id::VERSION, template.version);
        fields.encoded_structs(Id::SCHEMA, schema.elements, &schema.bytes);
        fields.i64(
            Id::NUM_ROWS,
            self.row_groups.iter().map(|group| group.rows).sum(),
        );
        fields.structs(
            Id::ROW_GROUPS,
            0..self.row_groups.len(),
            |fields, ordinal| {
                self.encode_row_group(ordinal, template, index_offset, fields);
            },
        );
        fields.structs(
            Id::KEY_VALUE_METADATA,
            &template.key_value_metadata,
            |fields, (key, value)| {
                fields.binary(ids::KeyValue::KEY, key);
                fields.binary(ids::KeyValue::VALUE, value);
            },
        );
        fields.binary(
            Id::CREATED_BY,
            [CREATED_BY_PREFIX, env!("CARGO_PKG_VERSION")].concat(),
        );
        // Floats too get `TYPE_ORDER`, the only order that older readers know.
        fields.structs(Id::COLUMN_ORDERS, 0..schema.columns, |union, _| {
            union.empty(ids::ColumnOrder::TYPE_ORDER);
        });
    }

    fn encode_row_group(
        &self,
        ordinal: usize,
        template: &FooterTemplate,
        index_offset: u64,
        fields: &mut StructWriter<'_>,
    ) {
        use ids::RowGroup as Id;
        let group = &self.row_groups[ordinal];
        fields.structs(
            Id::COLUMNS,
            group.chunks.iter().enumerate(),
            |fields, (column, chunk)| {
                self.encode_chunk(column, chunk, index_offset, fields);
            },
        );
        fields.i64(Id::TOTAL_BYTE_SIZE, group.uncompressed_size);
        fields.i64(Id::NUM_ROWS, group.rows);
        if !template.sorting_columns.is_empty() {
            fields.structs(
                Id::SORTING_COLUMNS,
                &template.sorting_columns,
                |fields, key| {
                    fields.i32(ids::SortingColumn::COLUMN_IDX, key.column as i32);
                    fields.bool(ids::SortingColumn::DESCENDING, key.descending);
                    fields.bool(ids::SortingColumn::NULLS_FIRST, key.nulls_first);
                },
            );
        }
        fields.i64(Id::FILE_OFFSET, group.file_offset);
        fields.i64(Id::TOTAL_COMPRESSED_SIZE, group.compressed_size);
        if i16::try_from(self.row_groups.len()).is_ok() {
            fields.i16(Id::ORDINAL, ordinal as i16);
        }
    }

    fn encode_chunk(
        &self,
        column: usize,
        chunk: &ChunkEntry,
        index_offset: u64,
        fields: &mut StructWriter<'_>,
    ) {
        use ids::ColumnChunk as Id;
        // `parquet.thrift` deprecates this field, and asks writers for 0.
        fields.i64(Id::FILE_OFFSET, 0);
        let metadata = match self.nan_columns.contains(&column) {
            true => &self.unbounded_metadata[chunk.unbounded.clone()],
            false => &self.column_metadata[chunk.metadata.clone()],
        };
        fields.encoded(Id::META_DATA, metadata);
        if !chunk.offset_index.is_empty() {
            let start = self.column_indexes.len() + chunk.offset_index.start;
            fields.i64(Id::OFFSET_INDEX_OFFSET, index_offset + start as u64);
            fields.i32(Id::OFFSET_INDEX_LENGTH, chunk.offset_index.len() as i32);
        }
        if !chunk.column_index.is_empty() {
            fields.i64(
                Id::COLUMN_INDEX_OFFSET,
                index_offset + chunk.column_index.start as u64,
            );
            fields.i32(Id::COLUMN_INDEX_LENGTH, chunk.column_index.len() as i32);
        }
    }
}
