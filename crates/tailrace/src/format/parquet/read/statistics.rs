//! Turns a column chunk's min/max statistics into Arrow values.

use arrow_schema::DataType;

use crate::format::parquet::encoding::bound::{decode_bound, is_nan};
use crate::format::parquet::metadata::statistics::{ColumnOrder, Statistics};
use crate::format::parquet::metadata::types::ColumnType;
use crate::info::Bound;

/// The last byte of a little-endian -0.0, and of +0.0.
const NEGATIVE_ZERO: u8 = 0x80;
const POSITIVE_ZERO: u8 = 0;

/// The min and the max as values of `data_type`, as far as they can be relied on.
pub(super) fn decode_min_max(
    statistics: &Statistics<'_>,
    column_type: &ColumnType,
    data_type: &DataType,
    order: ColumnOrder,
) -> [Option<Bound>; 2] {
    let [min, max] = statistics.usable_min_max(column_type, order);
    // A writer that let a NaN into one of them compared wrongly for the other too.
    if [min, max]
        .into_iter()
        .flatten()
        .any(|plain| is_nan(plain, data_type))
    {
        return [None, None];
    }
    let may_be_truncated = column_type.physical.is_binary() && !data_type.is_numeric();
    let decode = |plain: Option<&[u8]>, is_exact: Option<bool>, zero: u8| {
        let mut plain = plain?.to_vec();
        // Under `TYPE_ORDER`, a chunk whose min or max is a zero may hold both zeros
        // (`ColumnOrder` in `parquet.thrift`).
        if let [rest @ .., last @ (POSITIVE_ZERO | NEGATIVE_ZERO)] = &mut plain[..]
            && data_type.is_floating()
            && order != ColumnOrder::Ieee754Total
            && rest.iter().all(|byte| *byte == 0)
        {
            *last = zero;
        }
        decode_bound(
            &plain,
            column_type,
            data_type,
            is_exact.unwrap_or(!may_be_truncated),
        )
    };
    [
        decode(min, statistics.is_min_value_exact, NEGATIVE_ZERO),
        decode(max, statistics.is_max_value_exact, POSITIVE_ZERO),
    ]
}
