//! `Statistics`, and the rules for which of their min and max values a reader may use.

use std::collections::BTreeSet;

use super::ids;
use super::thrift::FieldId;
use super::thrift::decode::ThriftReader;
use super::thrift::encode::StructWriter;
use super::types::{ColumnType, LogicalType, PhysicalType, SortOrder};
use crate::error::Result;

/// The order in which a writer compared a column's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColumnOrder {
    /// The file declares none, so only the deprecated `min` and `max` have a meaning.
    Legacy,
    TypeDefined,
    Ieee754Total,
    Int96Timestamp,
    /// No min or max value can be used.
    Unknown,
}

impl ColumnOrder {
    pub(super) fn from_member(member: FieldId) -> Self {
        match member {
            ids::ColumnOrder::TYPE_ORDER => Self::TypeDefined,
            ids::ColumnOrder::IEEE_754_TOTAL_ORDER => Self::Ieee754Total,
            ids::ColumnOrder::INT96_TIMESTAMP_ORDER => Self::Int96Timestamp,
            _ => Self::Unknown,
        }
    }
}

/// Values are plain-encoded, but a byte array has no length prefix.
#[derive(Default)]
pub(crate) struct Statistics<'a> {
    /// Deprecated, like `min`. They are read but not written.
    pub(crate) max: Option<&'a [u8]>,
    pub(crate) min: Option<&'a [u8]>,
    pub(crate) null_count: Option<u64>,
    pub(crate) max_value: Option<&'a [u8]>,
    pub(crate) min_value: Option<&'a [u8]>,
    pub(crate) is_max_value_exact: Option<bool>,
    pub(crate) is_min_value_exact: Option<bool>,
    pub(crate) nan_count: Option<u64>,
}

impl<'a> Statistics<'a> {
    pub(super) fn decode(bytes: &'a [u8]) -> Result<Self> {
        use ids::Statistics as Id;
        let mut statistics = Self::default();
        ThriftReader::new(bytes).fields(|thrift, id| {
            match id {
                Id::MAX => statistics.max = Some(thrift.bytes()?),
                Id::MIN => statistics.min = Some(thrift.bytes()?),
                Id::NULL_COUNT => statistics.null_count = thrift.int()?.try_into().ok(),
                Id::MAX_VALUE => statistics.max_value = Some(thrift.bytes()?),
                Id::MIN_VALUE => statistics.min_value = Some(thrift.bytes()?),
                Id::IS_MAX_VALUE_EXACT => statistics.is_max_value_exact = Some(thrift.bool()?),
                Id::IS_MIN_VALUE_EXACT => statistics.is_min_value_exact = Some(thrift.bool()?),
                Id::NAN_COUNT => statistics.nan_count = thrift.int()?.try_into().ok(),
                _ => {}
            }
            Ok(())
        })?;
        Ok(statistics)
    }

    pub(super) fn encode(&self, fields: &mut StructWriter<'_>) {
        use ids::Statistics as Id;
        if let Some(count) = self.null_count {
            fields.i64(Id::NULL_COUNT, count);
        }
        if let Some(value) = self.max_value {
            fields.binary(Id::MAX_VALUE, value);
        }
        if let Some(value) = self.min_value {
            fields.binary(Id::MIN_VALUE, value);
        }
        if let Some(is_exact) = self.is_max_value_exact {
            fields.bool(Id::IS_MAX_VALUE_EXACT, is_exact);
        }
        if let Some(is_exact) = self.is_min_value_exact {
            fields.bool(Id::IS_MIN_VALUE_EXACT, is_exact);
        }
        if let Some(count) = self.nan_count {
            fields.i64(Id::NAN_COUNT, count);
        }
    }

    /// The min and the max value, if they follow the sort order of `column_type`.
    pub(crate) fn usable_min_max(
        &self,
        column_type: &ColumnType,
        order: ColumnOrder,
    ) -> [Option<&'a [u8]>; 2] {
        let current = [self.min_value, self.max_value];
        let has_order = column_type.sort_order() != SortOrder::Undefined;
        // `min` and `max` come from signed comparison, whatever the type (`parquet.thrift`).
        let is_unsigned = matches!(
            column_type.logical,
            Some(LogicalType::Integer {
                is_signed: false,
                ..
            })
        );
        let legacy_is_right =
            self.min == self.max || !(column_type.physical.is_binary() || is_unsigned);
        match order {
            ColumnOrder::TypeDefined | ColumnOrder::Ieee754Total
                if has_order && current != [None; 2] =>
            {
                current
            }
            ColumnOrder::Int96Timestamp if column_type.physical == PhysicalType::Int96 => current,
            ColumnOrder::Legacy | ColumnOrder::TypeDefined if has_order && legacy_is_right => {
                [self.min, self.max]
            }
            _ => [None; 2],
        }
    }
}

/// `GeospatialStatistics`.
#[derive(Default)]
pub(crate) struct GeospatialStatistics {
    /// The least and the greatest x, y, z and m.
    pub(crate) ranges: [Option<(f64, f64)>; 4],
    /// The WKB type codes of the values.
    pub(crate) types: BTreeSet<i32>,
}

impl GeospatialStatistics {
    pub(super) fn encode(&self, fields: &mut StructWriter<'_>) {
        use ids::BoundingBox as Id;
        if let [Some(_), Some(_), ..] = self.ranges {
            fields.nested(ids::GeospatialStatistics::BBOX, |fields| {
                for (id, range) in [Id::XMIN, Id::YMIN, Id::ZMIN, Id::MMIN]
                    .into_iter()
                    .zip(self.ranges)
                {
                    if let Some((min, max)) = range {
                        fields.double(id, min);
                        fields.double(id + 1, max);
                    }
                }
            });
        }
        fields.i32s(
            ids::GeospatialStatistics::GEOSPATIAL_TYPES,
            self.types.iter().copied(),
        );
    }
}
