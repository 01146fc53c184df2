//! Apache Parquet.
//!
//! [`read`] and [`write`] never use each other. Both stand on [`schema`] and [`encoding`], and
//! those on [`metadata`].
//!
//! Comments cite the documents of the [specification] by their file names and headings.
//!
//! [specification]: https://github.com/apache/parquet-format

mod encoding;
mod metadata;
mod read;
mod schema;
mod write;

use super::{FormatCodec, Splitting};
pub use read::ParquetReadOptions;
pub use write::{ColumnOptions, Encoding, PageVersion, ParquetWriteOptions, SortingColumn};

pub(super) static CODEC: FormatCodec = FormatCodec {
    sequential: false,
    has_ending: true,
    takes_footer: true,
    splitting: Splitting::AtGroups,
    group_nouns: ("row group", "row groups"),
    tail: read::needed_tail,
    is_for_one_file: |options| options.get::<ParquetReadOptions>().are_for_one_file(),
    decoder: read::decoder,
    inspector: read::inspector,
    stored_schema: write::stored_schema,
    encoder: write::encoder,
    read_settings: read::SETTINGS,
    write_settings: write::SETTINGS,
};
