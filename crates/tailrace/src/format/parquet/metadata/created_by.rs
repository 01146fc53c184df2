//! Tells from a footer's `created_by` which of its writer's known faults a file may have.

use super::types::{ColumnType, LogicalType, PhysicalType, SortOrder};

const PARQUET_MR: &str = "parquet-mr";
/// It was renamed `parquet-cpp-arrow` at 4.0.0, and went on from 1.5.1 with Arrow's numbers.
const PARQUET_CPP: &str = "parquet-cpp";
const POLARS: &str = "Polars";

#[derive(Clone, Copy)]
pub(crate) struct CreatedBy<'a>(pub(super) &'a str);

impl CreatedBy<'_> {
    /// Whether it is this writer, at this version or a later one.
    fn is_since(self, writer: &str, version: [u64; 3]) -> bool {
        self.0.starts_with(writer) && !self.is_before(writer, version)
    }

    /// A writer that gives no version counts as older than any.
    fn is_before(self, writer: &str, version: [u64; 3]) -> bool {
        let Some(rest) = self.0.strip_prefix(writer) else {
            return false;
        };
        let numbers = (rest.split_once(" version ").unwrap_or_default().1)
            .split(|letter: char| !letter.is_ascii_digit())
            .filter_map(|digits| digits.parse::<u64>().ok());
        numbers.take(3).lt(version)
    }

    /// Whether the sizes of column chunks leave out the dictionary page's header.
    pub(crate) fn has_short_chunk_sizes(self) -> bool {
        self.is_before(PARQUET_MR, [1, 2, 9])
    }

    /// Before 1.8.0, parquet-mr kept binary statistics in buffers that it then reused, and some of
    /// those versions wrote no `created_by` (PARQUET-251 and PARQUET-297).
    pub(super) fn may_overwrite_binary_statistics(self) -> bool {
        self.0.is_empty() || self.is_before(PARQUET_MR, [1, 8, 0])
    }

    /// Whether a min and max of this type may come from another order than the file declares.
    pub(super) fn may_compare_wrongly(self, column_type: &ColumnType) -> bool {
        let order = column_type.sort_order();
        let is_polars = self.0.starts_with(POLARS);
        let is_old_polars = self.is_before(POLARS, [2, 2, 0]) || self.0.starts_with("Arrow2");
        match column_type.physical {
            // So many writers have compared numbers as strings of bytes that only some are trusted
            // (PARQUET-1655, Polars issue 29347, parquet-go issue 592).
            physical if physical.is_binary() && order != SortOrder::Unsigned => {
                !(self.is_since(PARQUET_MR, [1, 10, 0])
                    || self.is_since(PARQUET_CPP, [4, 0, 0])
                    || self.is_since("parquet-rs", [50, 0, 0])
                    || self.0.starts_with("DuckDB")
                    || self.0.starts_with(super::footer::CREATED_BY_PREFIX))
            }
            // These are its signed 128-bit integers.
            PhysicalType::FixedLenByteArray(_) => is_polars,
            // It merged the statistics of pages as signed numbers, and without regard to NaN.
            PhysicalType::Int32 | PhysicalType::Int64 => {
                is_old_polars
                    && matches!(
                        column_type.logical,
                        Some(LogicalType::Integer {
                            bit_width: 32..,
                            is_signed: false
                        })
                    )
            }
            // A page that began with NaN hid its values from the chunk's statistics (PARQUET-1246).
            PhysicalType::Float | PhysicalType::Double => {
                is_old_polars
                    || self.is_before(PARQUET_MR, [1, 10, 0])
                    || self.is_before(PARQUET_CPP, [1, 4, 0])
            }
            _ => false,
        }
    }

    /// Arrow C++ left the nulls of a dictionary array out of the count (ARROW-12513). Nothing need
    /// show that a column was written from one.
    pub(crate) fn may_miscount_nulls(self) -> bool {
        self.is_before(PARQUET_CPP, [6, 0, 0])
    }

    /// Arrow C++ took the min and max of a dictionary array from only some of its batches (Arrow
    /// issues 15042 and 34106).
    pub(crate) fn may_miss_dictionary_values(self) -> bool {
        self.is_since(PARQUET_CPP, [6, 0, 0]) && self.is_before(PARQUET_CPP, [12, 0, 0])
    }
}
