//! `SchemaElement`: one node of the schema, which the footer lists depth first.

use super::enums::{ConvertedType, Repetition, Type};
use super::ids;
use super::thrift::FieldId;
use super::thrift::decode::{ThriftReader, required};
use super::thrift::encode::{StructWriter, write_struct};
use super::types::{ColumnType, LogicalType, PhysicalType, TimeResolution};
use crate::error::{Result, error};

#[derive(Default)]
pub(crate) struct SchemaElement<'a> {
    pub(super) name: &'a str,
    pub(super) physical: Option<Type>,
    pub(super) type_length: Option<i32>,
    /// Only the root has none.
    pub(crate) repetition: Option<Repetition>,
    pub(super) num_children: Option<usize>,
    converted: Option<ConvertedType>,
    scale: Option<i32>,
    precision: Option<i32>,
    pub(crate) field_id: Option<i32>,
    logical: Option<LogicalType>,
    /// Whether it has a logical type that [`LogicalType`] lacks.
    has_unsupported_logical_type: bool,
}

/// Where an element's annotation comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AnnotationSource {
    LogicalType,
    /// It has no logical type, so its converted type counts, if it has one.
    ConvertedType,
    /// Its logical type is not supported, so its converted type counts, if it has one.
    Fallback,
}

impl<'a> SchemaElement<'a> {
    pub(crate) fn group(name: &'a str, num_children: usize, logical: Option<LogicalType>) -> Self {
        Self {
            name,
            num_children: Some(num_children),
            converted: logical.as_ref().and_then(LogicalType::to_converted),
            logical,
            ..Self::default()
        }
    }

    pub(crate) fn leaf(name: &'a str, column_type: &ColumnType) -> Self {
        let ColumnType { physical, logical } = column_type;
        let mut element = Self {
            name,
            physical: Some(physical.to_thrift()),
            converted: logical.as_ref().and_then(LogicalType::to_converted),
            logical: logical.clone(),
            ..Self::default()
        };
        if let PhysicalType::FixedLenByteArray(width) = *physical {
            element.type_length = Some(width as i32);
        }
        if let Some(LogicalType::Decimal { precision, scale }) = *logical {
            element.precision = Some(precision);
            element.scale = Some(scale);
        }
        element
    }

    /// Its logical type, or else the one that its converted type stands for.
    pub(super) fn annotation(&self) -> Option<LogicalType> {
        self.logical.clone().or_else(|| {
            let precision = self.precision.unwrap_or(0);
            LogicalType::from_converted(self.converted?, precision, self.scale.unwrap_or(0))
        })
    }

    pub(super) fn annotation_source(&self) -> AnnotationSource {
        if self.logical.is_some() {
            AnnotationSource::LogicalType
        } else if self.has_unsupported_logical_type {
            AnnotationSource::Fallback
        } else {
            AnnotationSource::ConvertedType
        }
    }

    pub(super) fn decode(thrift: &mut ThriftReader<'a>) -> Result<Self> {
        use ids::SchemaElement as Id;
        let mut element = Self::default();
        let mut name = None;
        thrift.fields(|thrift, id| {
            match id {
                Id::TYPE => {
                    let physical = Type(thrift.i32()?);
                    required(PhysicalType::from_thrift(physical, 0), "type")?;
                    element.physical = Some(physical);
                }
                Id::TYPE_LENGTH => element.type_length = Some(thrift.i32()?),
                Id::REPETITION_TYPE => {
                    element.repetition = Some(Repetition(thrift.i32()?)).filter(|found| {
                        (Repetition::REQUIRED..=Repetition::REPEATED).contains(found)
                    });
                }
                Id::NAME => name = Some(thrift.bytes()?),
                Id::NUM_CHILDREN => element.num_children = Some(thrift.count()?),
                Id::CONVERTED_TYPE => element.converted = Some(ConvertedType(thrift.i32()?)),
                Id::SCALE => element.scale = Some(thrift.i32()?),
                Id::PRECISION => element.precision = Some(thrift.i32()?),
                Id::FIELD_ID => element.field_id = Some(thrift.i32()?),
                Id::LOGICAL_TYPE => {
                    element.logical = decode_logical_type(thrift)?;
                    element.has_unsupported_logical_type = element.logical.is_none();
                }
                _ => {}
            }
            Ok(())
        })?;
        element.name = str::from_utf8(required(name, "name")?)
            .map_err(|_| error!(Corrupt, "a column's name is not UTF-8"))?;
        Ok(element)
    }

    fn encode(&self, fields: &mut StructWriter<'_>) {
        use ids::SchemaElement as Id;
        fields.optional_i32(Id::TYPE, self.physical.map(|physical| physical.0));
        fields.optional_i32(Id::TYPE_LENGTH, self.type_length);
        fields.optional_i32(
            Id::REPETITION_TYPE,
            self.repetition.map(|repetition| repetition.0),
        );
        fields.binary(Id::NAME, self.name);
        fields.optional_i32(
            Id::NUM_CHILDREN,
            self.num_children.map(|count| count as i32),
        );
        fields.optional_i32(
            Id::CONVERTED_TYPE,
            self.converted.map(|converted| converted.0),
        );
        fields.optional_i32(Id::SCALE, self.scale);
        fields.optional_i32(Id::PRECISION, self.precision);
        fields.optional_i32(Id::FIELD_ID, self.field_id);
        if let Some(logical) = &self.logical {
            encode_logical_type(logical, fields);
        }
    }
}

/// The footer's list of schema elements, encoded once for all the files of a writer.
#[derive(Default)]
pub(crate) struct EncodedSchema {
    pub(super) bytes: Vec<u8>,
    pub(super) elements: usize,
    pub(super) columns: usize,
}

impl EncodedSchema {
    pub(crate) fn push(&mut self, element: &SchemaElement<'_>) {
        write_struct(&mut self.bytes, |fields| element.encode(fields));
        self.elements += 1;
        self.columns += usize::from(element.physical.is_some());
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

/// `None` for an unsupported type.
fn decode_logical_type(thrift: &mut ThriftReader<'_>) -> Result<Option<LogicalType>> {
    let mut logical = None;
    thrift.fields(|thrift, member| {
        logical = match member {
            ids::LogicalType::DECIMAL => Some(decode_decimal(thrift)?),
            ids::LogicalType::INTEGER => Some(decode_integer(thrift)?),
            ids::LogicalType::TIME => {
                decode_time(thrift)?.map(|(unit, is_adjusted_to_utc)| LogicalType::Time {
                    unit,
                    is_adjusted_to_utc,
                })
            }
            ids::LogicalType::TIMESTAMP => {
                decode_time(thrift)?.map(|(unit, is_adjusted_to_utc)| LogicalType::Timestamp {
                    unit,
                    is_adjusted_to_utc,
                })
            }
            _ => {
                thrift.fields(|_, _| Ok(()))?;
                SIMPLE_TYPES
                    .iter()
                    .find(|row| row.0 == member)
                    .map(|row| row.1.clone())
            }
        };
        Ok(())
    })?;
    Ok(logical)
}

fn decode_decimal(thrift: &mut ThriftReader<'_>) -> Result<LogicalType> {
    let mut scale = 0;
    let mut precision = 0;
    thrift.fields(|thrift, id| {
        match id {
            ids::DecimalType::SCALE => scale = thrift.i32()?,
            ids::DecimalType::PRECISION => precision = thrift.i32()?,
            _ => {}
        }
        Ok(())
    })?;
    Ok(LogicalType::Decimal { precision, scale })
}

fn decode_integer(thrift: &mut ThriftReader<'_>) -> Result<LogicalType> {
    let mut bits = 0;
    let mut is_signed = false;
    thrift.fields(|thrift, id| {
        match id {
            ids::IntType::BIT_WIDTH => bits = thrift.i32()?,
            ids::IntType::IS_SIGNED => is_signed = thrift.bool()?,
            _ => {}
        }
        Ok(())
    })?;
    match bits {
        8 | 16 | 32 | 64 => Ok(LogicalType::Integer {
            bit_width: bits as u8,
            is_signed,
        }),
        _ => Err(error!(Corrupt, "an integer type has {bits} bits")),
    }
}

/// The unit and `isAdjustedToUTC` of a time or timestamp, or `None` if the unit is unknown.
fn decode_time(thrift: &mut ThriftReader<'_>) -> Result<Option<(TimeResolution, bool)>> {
    let mut unit = None;
    let mut is_adjusted_to_utc = false;
    thrift.fields(|thrift, id| {
        match id {
            ids::TimestampType::IS_ADJUSTED_TO_UTC => is_adjusted_to_utc = thrift.bool()?,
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
    Ok(unit.map(|unit| (unit, is_adjusted_to_utc)))
}

/// Writes an element's `logicalType`, unless the union has no member for `logical`.
fn encode_logical_type(logical: &LogicalType, element: &mut StructWriter<'_>) {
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
        _ => {
            if let Some((id, _)) = SIMPLE_TYPES.iter().find(|row| row.1 == *logical) {
                member(*id, &|_| {});
            }
        }
    }
}
