//! The union `LogicalType`, with the members that are newer than this code.

use super::ids;
use super::thrift::FieldId;
use super::thrift::decode::{ThriftReader, required};
use super::thrift::encode::StructWriter;
use super::types::{LogicalType, TimeResolution};
use crate::error::{Result, error};

/// The values of `EdgeInterpolationAlgorithm` in order, as GeoArrow spells them.
pub(crate) const EDGE_ALGORITHMS: [&str; 5] =
    ["spherical", "vincenty", "thomas", "andoyer", "karney"];

/// A member of the union that [`LogicalType`] lacks, as it is stored.
#[derive(Clone, Debug)]
pub(crate) struct UnknownType {
    pub(crate) id: FieldId,
    pub(crate) parameters: Vec<u8>,
}

impl UnknownType {
    /// `None` unless `parameters` are one struct, of a type that is unknown.
    pub(crate) fn new(id: i16, parameters: Vec<u8>) -> Option<Self> {
        let is_struct = ThriftReader::new(&parameters)
            .raw()
            .is_ok_and(|raw| raw == parameters);
        let is_unknown = matches!(decode_member(id.into(), &parameters), Ok(None));
        (is_struct && is_unknown).then_some(Self {
            id: id.into(),
            parameters,
        })
    }
}

/// The members of the union `LogicalType` that have no parameters.
static SIMPLE_TYPES: [(FieldId, LogicalType); 10] = [
    (ids::LogicalType::STRING, LogicalType::String),
    (ids::LogicalType::MAP, LogicalType::Map),
    (ids::LogicalType::LIST, LogicalType::List),
    (ids::LogicalType::ENUM, LogicalType::Enum),
    (ids::LogicalType::DATE, LogicalType::Date),
    (ids::LogicalType::UNKNOWN, LogicalType::Null),
    (ids::LogicalType::JSON, LogicalType::Json),
    (ids::LogicalType::BSON, LogicalType::Bson),
    (ids::LogicalType::UUID, LogicalType::Uuid),
    (ids::LogicalType::FLOAT16, LogicalType::Float16),
];

/// `None` for an unknown type.
pub(super) fn decode_member(id: FieldId, parameters: &[u8]) -> Result<Option<LogicalType>> {
    use ids::LogicalType as Id;
    let thrift = &mut ThriftReader::new(parameters);
    Ok(match id {
        Id::DECIMAL => Some(decode_decimal(thrift)?),
        Id::INTEGER => Some(decode_integer(thrift)?),
        Id::TIME => decode_time(thrift)?.map(|(unit, is_adjusted_to_utc)| LogicalType::Time {
            unit,
            is_adjusted_to_utc,
        }),
        Id::TIMESTAMP => {
            decode_time(thrift)?.map(|(unit, is_adjusted_to_utc)| LogicalType::Timestamp {
                unit,
                is_adjusted_to_utc,
            })
        }
        Id::VARIANT => decode_variant(thrift)?,
        Id::GEOMETRY | Id::GEOGRAPHY => decode_geospatial(thrift, id == Id::GEOGRAPHY)?,
        _ => SIMPLE_TYPES
            .iter()
            .find(|row| row.0 == id)
            .map(|row| row.1.clone()),
    })
}

fn decode_decimal(thrift: &mut ThriftReader<'_>) -> Result<LogicalType> {
    let (mut scale, mut precision) = (None, None);
    thrift.fields(|thrift, id| {
        match id {
            ids::DecimalType::SCALE => scale = Some(thrift.i32()?),
            ids::DecimalType::PRECISION => precision = Some(thrift.i32()?),
            _ => {}
        }
        Ok(())
    })?;
    Ok(LogicalType::Decimal {
        precision: required(precision, "precision")?,
        scale: required(scale, "scale")?,
    })
}

fn decode_integer(thrift: &mut ThriftReader<'_>) -> Result<LogicalType> {
    let (mut bits, mut is_signed) = (0, None);
    thrift.fields(|thrift, id| {
        match id {
            ids::IntType::BIT_WIDTH => bits = thrift.i32()?,
            ids::IntType::IS_SIGNED => is_signed = Some(thrift.bool()?),
            _ => {}
        }
        Ok(())
    })?;
    match bits {
        8 | 16 | 32 | 64 => Ok(LogicalType::Integer {
            bit_width: bits as u8,
            is_signed: required(is_signed, "isSigned")?,
        }),
        _ => Err(error!(Corrupt, "an integer type has {bits} bits")),
    }
}

fn decode_variant(thrift: &mut ThriftReader<'_>) -> Result<Option<LogicalType>> {
    let mut version = 1;
    thrift.fields(|thrift, id| match id {
        ids::VariantType::SPECIFICATION_VERSION => thrift.i32().map(|found| version = found),
        _ => Ok(()),
    })?;
    Ok((version == 1).then_some(LogicalType::Variant))
}

fn decode_geospatial(
    thrift: &mut ThriftReader<'_>,
    is_geography: bool,
) -> Result<Option<LogicalType>> {
    let (mut crs, mut algorithm) = (None, is_geography.then_some(0));
    thrift.fields(|thrift, id| {
        match id {
            ids::GeographyType::CRS => {
                crs = Some(String::from_utf8_lossy(thrift.bytes()?).into_owned())
            }
            ids::GeographyType::ALGORITHM if is_geography => algorithm = Some(thrift.i32()?),
            _ => {}
        }
        Ok(())
    })?;
    let is_known = algorithm.is_none_or(|it| EDGE_ALGORITHMS.get(it as usize).is_some());
    Ok(is_known.then_some(LogicalType::Geospatial { crs, algorithm }))
}

/// The unit and `isAdjustedToUTC` of a time or timestamp, or `None` if the unit is unknown.
fn decode_time(thrift: &mut ThriftReader<'_>) -> Result<Option<(TimeResolution, bool)>> {
    let mut unit = None;
    let mut is_adjusted_to_utc = None;
    thrift.fields(|thrift, id| {
        match id {
            ids::TimestampType::IS_ADJUSTED_TO_UTC => is_adjusted_to_utc = Some(thrift.bool()?),
            ids::TimestampType::UNIT => thrift.fields(|_, member| {
                unit = match member {
                    ids::TimeUnit::MILLIS => Some(TimeResolution::Millis),
                    ids::TimeUnit::MICROS => Some(TimeResolution::Micros),
                    ids::TimeUnit::NANOS => Some(TimeResolution::Nanos),
                    _ => None,
                };
                Ok(())
            })?,
            _ => {}
        }
        Ok(())
    })?;
    let is_adjusted_to_utc = required(is_adjusted_to_utc, "isAdjustedToUTC")?;
    Ok(unit.map(|unit| (unit, is_adjusted_to_utc)))
}

/// Writes an element's `logicalType`, unless the union has no member for `logical`.
pub(super) fn encode_logical_type(logical: &LogicalType, element: &mut StructWriter<'_>) {
    let mut member = |id, fill: &dyn Fn(&mut StructWriter<'_>)| {
        element.nested(ids::SchemaElement::LOGICAL_TYPE, |union| {
            union.nested(id, fill)
        });
    };
    let time = |fields: &mut StructWriter<'_>, unit, is_adjusted_to_utc| {
        fields.bool(ids::TimestampType::IS_ADJUSTED_TO_UTC, is_adjusted_to_utc);
        fields.nested(ids::TimestampType::UNIT, |union| match unit {
            TimeResolution::Millis => union.empty(ids::TimeUnit::MILLIS),
            TimeResolution::Micros => union.empty(ids::TimeUnit::MICROS),
            TimeResolution::Nanos => union.empty(ids::TimeUnit::NANOS),
        });
    };
    match *logical {
        LogicalType::Decimal { precision, scale } => member(ids::LogicalType::DECIMAL, &|fields| {
            fields.i32(ids::DecimalType::SCALE, scale);
            fields.i32(ids::DecimalType::PRECISION, precision);
        }),
        LogicalType::Integer {
            bit_width,
            is_signed,
        } => member(ids::LogicalType::INTEGER, &|fields| {
            fields.i8(ids::IntType::BIT_WIDTH, bit_width);
            fields.bool(ids::IntType::IS_SIGNED, is_signed);
        }),
        LogicalType::Time {
            unit,
            is_adjusted_to_utc,
        } => {
            member(ids::LogicalType::TIME, &|fields| {
                time(fields, unit, is_adjusted_to_utc)
            });
        }
        LogicalType::Timestamp {
            unit,
            is_adjusted_to_utc,
        } => {
            member(ids::LogicalType::TIMESTAMP, &|fields| {
                time(fields, unit, is_adjusted_to_utc)
            });
        }
        LogicalType::Variant => member(ids::LogicalType::VARIANT, &|fields| {
            fields.i8(ids::VariantType::SPECIFICATION_VERSION, 1)
        }),
        LogicalType::Geospatial { ref crs, algorithm } => {
            let id = algorithm.map_or(ids::LogicalType::GEOMETRY, |_| ids::LogicalType::GEOGRAPHY);
            member(id, &|fields| {
                crs.iter()
                    .for_each(|crs| fields.binary(ids::GeographyType::CRS, crs));
                fields.optional_i32(ids::GeographyType::ALGORITHM, algorithm);
            });
        }
        _ => {
            if let Some((id, _)) = SIMPLE_TYPES.iter().find(|row| row.1 == *logical) {
                member(*id, &|_| {});
            }
        }
    }
}
