//! What is known of a file without decoding its values.

use std::any::Any;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use bytes::Bytes;

use super::Format;
use crate::codec::decoder::FileMetadata;
use crate::info::{ColumnInfo, GroupInfo};

/// What a file's metadata says, as [`inspect`](crate::inspect) gives it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileInfo {
    /// The path or URL. It is empty for a source without a name.
    pub path: String,
    /// The format.
    pub format: Format,
    /// The Arrow schema that reading gives.
    pub schema: SchemaRef,
    /// The number of rows.
    pub rows: u64,
    /// The size in bytes.
    pub bytes: u64,
    /// The program that wrote it, if the file says.
    pub writer: Option<String>,
    /// The key-value pairs in a footer, or in Avro's header.
    pub metadata: Vec<(String, Bytes)>,
    /// The row groups, record batches or blocks.
    pub groups: Vec<GroupInfo>,
    /// The columns over the whole file. For Parquet these are the leaves of nested types.
    pub columns: Vec<ColumnInfo>,
    /// What the codec parsed, so that a reader need not fetch it again.
    pub(crate) parsed: Option<Arc<dyn Any + Send + Sync>>,
    /// Its ETag or the like, by which a reader knows that `parsed` is still true.
    pub(crate) version: Option<String>,
}

impl FileInfo {
    pub(crate) fn new(
        path: String,
        format: Format,
        bytes: u64,
        version: Option<String>,
        file: FileMetadata,
    ) -> Self {
        Self {
            path,
            format,
            bytes,
            schema: file.schema,
            rows: file.rows,
            writer: file.writer,
            metadata: file.metadata,
            groups: file.groups,
            columns: file.columns,
            parsed: file.parsed,
            version,
        }
    }
}
