//! Logical types (Avro specification, "Logical Types").

use std::fmt;

use arrow_schema::TimeUnit::{self, Microsecond, Millisecond, Nanosecond, Second};
use arrow_schema::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, IntervalUnit, Metadata,
};
use serde_json::Value;

use super::{Attributes, TypeKind, keys};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Logical {
    Decimal {
        precision: u8,
        scale: u8,
    },
    Uuid,
    Date,
    Time(TimeUnit),
    Timestamp(TimeUnit),
    LocalTimestamp(TimeUnit),
    /// Avro's `duration`: months, days and milliseconds.
    Duration,
    /// Arrow's `Duration`, which the specification lacks. The names are arrow-avro's.
    ArrowDuration(TimeUnit),
}

const NAMES: &[(&str, Logical)] = &[
    ("uuid", Logical::Uuid),
    ("date", Logical::Date),
    ("time-millis", Logical::Time(Millisecond)),
    ("time-micros", Logical::Time(Microsecond)),
    ("timestamp-millis", Logical::Timestamp(Millisecond)),
    ("timestamp-micros", Logical::Timestamp(Microsecond)),
    ("timestamp-nanos", Logical::Timestamp(Nanosecond)),
    (
        "local-timestamp-millis",
        Logical::LocalTimestamp(Millisecond),
    ),
    (
        "local-timestamp-micros",
        Logical::LocalTimestamp(Microsecond),
    ),
    ("local-timestamp-nanos", Logical::LocalTimestamp(Nanosecond)),
    ("duration", Logical::Duration),
    ("arrow.duration-seconds", Logical::ArrowDuration(Second)),
    ("arrow.duration-millis", Logical::ArrowDuration(Millisecond)),
    ("arrow.duration-micros", Logical::ArrowDuration(Microsecond)),
    ("arrow.duration-nanos", Logical::ArrowDuration(Nanosecond)),
];

/// Iceberg's mark on a timestamp.
pub(super) const ADJUST_TO_UTC: &str = "adjust-to-utc";

pub(super) fn is_local_in_iceberg(attributes: &Attributes) -> bool {
    attributes
        .get(ADJUST_TO_UTC)
        .is_some_and(|value| *value == false || value == "false")
}

/// A decimal's precision and scale.
fn decimal_digits(attributes: &Attributes) -> Option<(u64, u64)> {
    let digits = |value: &Value| value.as_u64().or_else(|| value.as_str()?.parse().ok());
    Some((
        digits(attributes.get("precision")?)?,
        attributes.get("scale").map_or(Some(0), digits)?,
    ))
}

/// Whether a field is a decimal with more digits after the point than Arrow's have in all.
pub(crate) fn is_too_fine(metadata: &Metadata) -> bool {
    let digits = || decimal_digits(&keys::attributes_of(metadata, keys::TYPE_ATTRIBUTES));
    metadata
        .get(keys::LOGICAL_TYPE)
        .is_some_and(|name| name == "decimal")
        && digits().is_some_and(|(precision, scale)| {
            scale <= precision && scale > DECIMAL256_MAX_PRECISION.into()
        })
}

impl Logical {
    /// Takes the logical type out of `attributes`. One that is unknown, or not valid on `kind`,
    /// stays there and is ignored, as the specification requires.
    pub(super) fn take(kind: &TypeKind, attributes: &mut Attributes) -> Option<Self> {
        let logical = match attributes.get("logicalType")?.as_str()? {
            "decimal" => {
                let (precision, scale) = decimal_digits(attributes)?;
                // BigQuery's have 77 digits. Reading fails at a value that needs more than Arrow's 76.
                let precision = precision.min(DECIMAL256_MAX_PRECISION.into()) as u8;
                Self::Decimal {
                    precision,
                    scale: scale.try_into().ok()?,
                }
            }
            name => match NAMES.iter().find(|(known, _)| *known == name)?.1 {
                Self::Timestamp(unit) if is_local_in_iceberg(attributes) => {
                    Self::LocalTimestamp(unit)
                }
                logical => logical,
            },
        };
        logical.is_valid_on(kind).then(|| {
            let ours = logical.attributes();
            attributes.retain(|key, _| !ours.contains_key(key));
            logical
        })
    }

    /// Whether it may annotate `kind`. A decimal must also fit Arrow's `Decimal256`.
    pub(super) fn is_valid_on(self, kind: &TypeKind) -> bool {
        match (self, kind) {
            (Self::Decimal { precision, scale }, _) => {
                let max_digits = match kind {
                    TypeKind::Bytes => f64::INFINITY,
                    TypeKind::Fixed(size) => (8.0 * *size as f64 - 1.0) * std::f64::consts::LOG10_2,
                    _ => 0.0,
                };
                (scale.max(1)..=DECIMAL256_MAX_PRECISION).contains(&precision)
                    && f64::from(precision) <= max_digits
            }
            (Self::Uuid, _) => matches!(kind, TypeKind::String | TypeKind::Fixed(16)),
            (Self::Duration, _) => matches!(kind, TypeKind::Fixed(12)),
            (Self::Date | Self::Time(Millisecond), _) => matches!(kind, TypeKind::Int),
            _ => matches!(kind, TypeKind::Long),
        }
    }

    pub(super) fn name(self) -> &'static str {
        NAMES
            .iter()
            .find(|(_, known)| *known == self)
            .map_or("decimal", |(name, _)| name)
    }

    pub(super) fn attributes(self) -> Attributes {
        let mut attributes = Attributes::from_iter([("logicalType".into(), self.name().into())]);
        if let Self::Decimal { precision, scale } = self {
            attributes.extend([
                ("precision".into(), precision.into()),
                ("scale".into(), scale.into()),
            ]);
        }
        attributes
    }

    pub(crate) fn data_type(self) -> DataType {
        match self {
            Self::Decimal { precision, scale } if precision <= DECIMAL128_MAX_PRECISION => {
                DataType::Decimal128(precision, scale as i8)
            }
            Self::Decimal { precision, scale } => DataType::Decimal256(precision, scale as i8),
            Self::Uuid => DataType::FixedSizeBinary(16),
            Self::Date => DataType::Date32,
            Self::Time(Millisecond) => DataType::Time32(Millisecond),
            Self::Time(unit) => DataType::Time64(unit),
            Self::Timestamp(unit) => DataType::Timestamp(unit, Some("+00:00".into())),
            Self::LocalTimestamp(unit) => DataType::Timestamp(unit, None),
            Self::Duration => DataType::Interval(IntervalUnit::MonthDayNano),
            Self::ArrowDuration(unit) => DataType::Duration(unit),
        }
    }
}

impl fmt::Display for Logical {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(f, "decimal {precision}, {scale}"),
            other => f.write_str(other.name()),
        }
    }
}
