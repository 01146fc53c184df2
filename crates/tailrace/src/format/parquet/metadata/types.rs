//! Physical and logical types, and which of them go together (LogicalTypes.md).

use std::fmt;

use super::enums::{ConvertedType, Type};

/// How values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PhysicalType {
    Boolean,
    Int32,
    Int64,
    Int96,
    Float,
    Double,
    ByteArray,
    FixedLenByteArray(usize),
}

impl PhysicalType {
    /// `None` if the type is unknown. Only `FIXED_LEN_BYTE_ARRAY` uses `type_length`.
    pub(super) fn from_thrift(physical: Type, type_length: usize) -> Option<Self> {
        Some(match physical {
            Type::BOOLEAN => Self::Boolean,
            Type::INT32 => Self::Int32,
            Type::INT64 => Self::Int64,
            Type::INT96 => Self::Int96,
            Type::FLOAT => Self::Float,
            Type::DOUBLE => Self::Double,
            Type::BYTE_ARRAY => Self::ByteArray,
            Type::FIXED_LEN_BYTE_ARRAY => Self::FixedLenByteArray(type_length),
            _ => return None,
        })
    }

    pub(super) fn to_thrift(self) -> Type {
        match self {
            Self::Boolean => Type::BOOLEAN,
            Self::Int32 => Type::INT32,
            Self::Int64 => Type::INT64,
            Self::Int96 => Type::INT96,
            Self::Float => Type::FLOAT,
            Self::Double => Type::DOUBLE,
            Self::ByteArray => Type::BYTE_ARRAY,
            Self::FixedLenByteArray(_) => Type::FIXED_LEN_BYTE_ARRAY,
        }
    }

    /// The bytes of a value in memory. For a `BYTE_ARRAY` it counts only the length prefix.
    #[inline]
    pub(crate) fn width(self) -> usize {
        match self {
            Self::Boolean => 1,
            Self::Int32 | Self::Float | Self::ByteArray => 4,
            Self::Int64 | Self::Double => 8,
            Self::Int96 => 12,
            Self::FixedLenByteArray(width) => width,
        }
    }

    /// Whether it is a byte array, of fixed or varying length.
    pub(crate) fn is_binary(self) -> bool {
        matches!(self, Self::ByteArray | Self::FixedLenByteArray(_))
    }

    /// The most digits of a decimal stored in it (LogicalTypes.md, "DECIMAL").
    fn max_precision(self) -> i32 {
        match self {
            Self::Int32 => 9,
            Self::Int64 => 18,
            Self::ByteArray => i32::MAX,
            Self::FixedLenByteArray(width) => {
                ((8.0 * width as f64 - 1.0) * std::f64::consts::LOG10_2) as i32
            }
            Self::Boolean | Self::Int96 | Self::Float | Self::Double => 0,
        }
    }
}

impl fmt::Display for PhysicalType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_thrift().fmt(formatter)
    }
}

/// The unit of a time or timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimeResolution {
    Millis,
    Micros,
    Nanos,
}

/// What a column's values or a group mean. It is not `Copy`, so that a type may own parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum LogicalType {
    String,
    Map,
    List,
    Enum,
    Decimal {
        precision: i32,
        scale: i32,
    },
    Date,
    Time {
        unit: TimeResolution,
        is_adjusted_to_utc: bool,
    },
    Timestamp {
        unit: TimeResolution,
        is_adjusted_to_utc: bool,
    },
    /// Exists only as a converted type.
    Interval,
    Integer {
        bit_width: u8,
        is_signed: bool,
    },
    /// `UNKNOWN`: every value is null.
    Null,
    Json,
    Bson,
    Uuid,
    Float16,
    Variant,
    /// `GEOGRAPHY` if it has an `EdgeInterpolationAlgorithm`, and otherwise `GEOMETRY`.
    Geospatial {
        crs: Option<String>,
        algorithm: Option<i32>,
    },
}

/// What each converted type means, by the compatibility tables of LogicalTypes.md. `DECIMAL` is
/// missing, since its parameters are in the schema element.
static CONVERTED_TYPES: [(ConvertedType, LogicalType); 21] = {
    use TimeResolution::{Micros, Millis};
    const fn time(unit: TimeResolution) -> LogicalType {
        LogicalType::Time {
            unit,
            is_adjusted_to_utc: true,
        }
    }
    const fn timestamp(unit: TimeResolution) -> LogicalType {
        LogicalType::Timestamp {
            unit,
            is_adjusted_to_utc: true,
        }
    }
    [
        (ConvertedType::UTF8, LogicalType::String),
        (ConvertedType::MAP, LogicalType::Map),
        // Some writers put it in place of `MAP` ("Maps", "Backward-compatibility rules").
        (ConvertedType::MAP_KEY_VALUE, LogicalType::Map),
        (ConvertedType::LIST, LogicalType::List),
        (ConvertedType::ENUM, LogicalType::Enum),
        (ConvertedType::DATE, LogicalType::Date),
        (ConvertedType::TIME_MILLIS, time(Millis)),
        (ConvertedType::TIME_MICROS, time(Micros)),
        (ConvertedType::TIMESTAMP_MILLIS, timestamp(Millis)),
        (ConvertedType::TIMESTAMP_MICROS, timestamp(Micros)),
        (ConvertedType::UINT_8, LogicalType::unsigned(8)),
        (ConvertedType::UINT_16, LogicalType::unsigned(16)),
        (ConvertedType::UINT_32, LogicalType::unsigned(32)),
        (ConvertedType::UINT_64, LogicalType::unsigned(64)),
        (ConvertedType::INT_8, LogicalType::signed(8)),
        (ConvertedType::INT_16, LogicalType::signed(16)),
        (ConvertedType::INT_32, LogicalType::signed(32)),
        (ConvertedType::INT_64, LogicalType::signed(64)),
        (ConvertedType::JSON, LogicalType::Json),
        (ConvertedType::BSON, LogicalType::Bson),
        (ConvertedType::INTERVAL, LogicalType::Interval),
    ]
};

impl LogicalType {
    pub(crate) const fn signed(bit_width: u8) -> Self {
        Self::Integer {
            bit_width,
            is_signed: true,
        }
    }

    pub(crate) const fn unsigned(bit_width: u8) -> Self {
        Self::Integer {
            bit_width,
            is_signed: false,
        }
    }

    /// `None` if the converted type is unknown. Only `DECIMAL` uses `precision` and `scale`.
    pub(super) fn from_converted(
        converted: ConvertedType,
        precision: i32,
        scale: i32,
    ) -> Option<Self> {
        if converted == ConvertedType::DECIMAL {
            return Some(Self::Decimal { precision, scale });
        }
        let row = CONVERTED_TYPES.iter().find(|row| row.0 == converted)?;
        Some(row.1.clone())
    }

    /// The converted type to write beside it, for older readers.
    pub(super) fn to_converted(&self) -> Option<ConvertedType> {
        let mut key = self.clone();
        match &mut key {
            Self::Decimal { .. } => return Some(ConvertedType::DECIMAL),
            // Local times get the converted type too ("Deprecated timestamp ConvertedType").
            Self::Time {
                is_adjusted_to_utc, ..
            }
            | Self::Timestamp {
                is_adjusted_to_utc, ..
            } => {
                *is_adjusted_to_utc = true;
            }
            _ => {}
        }
        CONVERTED_TYPES
            .iter()
            .find(|row| row.1 == key)
            .map(|row| row.0)
    }

    /// Whether a column of the type `physical` may have this annotation.
    pub(super) fn can_annotate(&self, physical: PhysicalType) -> bool {
        use PhysicalType::{ByteArray, FixedLenByteArray, Int32, Int64};
        match *self {
            Self::Null => true,
            Self::Map | Self::List | Self::Variant => false,
            Self::String | Self::Enum | Self::Json | Self::Bson | Self::Geospatial { .. } => {
                physical == ByteArray
            }
            Self::Decimal { precision, scale } => {
                (1..=physical.max_precision()).contains(&precision)
                    && (0..=precision).contains(&scale)
            }
            Self::Date
            | Self::Time {
                unit: TimeResolution::Millis,
                ..
            }
            | Self::Integer {
                bit_width: ..=32, ..
            } => physical == Int32,
            Self::Time { .. } | Self::Timestamp { .. } | Self::Integer { .. } => physical == Int64,
            Self::Interval => physical == FixedLenByteArray(12),
            Self::Uuid => physical == FixedLenByteArray(16),
            Self::Float16 => physical == FixedLenByteArray(2),
        }
    }
}

/// How values compare, for min/max statistics (`ColumnOrder` in `parquet.thrift`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SortOrder {
    Signed,
    Unsigned,
    Float,
    Undefined,
}

/// The type of a leaf column.
#[derive(Clone, Debug)]
pub(crate) struct ColumnType {
    pub(crate) physical: PhysicalType,
    pub(crate) logical: Option<LogicalType>,
}

impl ColumnType {
    #[inline]
    pub(crate) fn sort_order(&self) -> SortOrder {
        use LogicalType as L;
        // There is no catch-all arm, so that a new logical type has to state its order.
        match &self.logical {
            Some(L::Null | L::Interval | L::Map | L::List | L::Variant | L::Geospatial { .. }) => {
                SortOrder::Undefined
            }
            Some(L::Float16) => SortOrder::Float,
            Some(
                L::Decimal { .. }
                | L::Date
                | L::Time { .. }
                | L::Timestamp { .. }
                | L::Integer {
                    is_signed: true, ..
                },
            ) => SortOrder::Signed,
            Some(
                L::String
                | L::Enum
                | L::Json
                | L::Bson
                | L::Uuid
                | L::Integer {
                    is_signed: false, ..
                },
            ) => SortOrder::Unsigned,
            None => match self.physical {
                PhysicalType::Int32 | PhysicalType::Int64 => SortOrder::Signed,
                PhysicalType::Float | PhysicalType::Double => SortOrder::Float,
                PhysicalType::Int96 => SortOrder::Undefined,
                PhysicalType::Boolean
                | PhysicalType::ByteArray
                | PhysicalType::FixedLenByteArray(_) => SortOrder::Unsigned,
            },
        }
    }

    /// The unit, if it is a time or timestamp.
    pub(crate) fn time_unit(&self) -> Option<TimeResolution> {
        match self.logical {
            Some(LogicalType::Time { unit, .. } | LogicalType::Timestamp { unit, .. }) => {
                Some(unit)
            }
            _ => None,
        }
    }
}
