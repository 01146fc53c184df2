//! `SchemaElement`: one node of the schema, which the footer lists depth first.

use super::enums::{ConvertedType, Repetition, Type};
use super::ids;
use super::logical_type::{UnknownType, decode_member, encode_logical_type};
use super::thrift::decode::{ThriftReader, required};
use super::thrift::encode::{StructWriter, write_struct};
use super::types::{ColumnType, LogicalType, PhysicalType};
use crate::error::{Result, error};

#[derive(Default)]
pub(crate) struct SchemaElement<'a> {
    pub(super) name: &'a str,
    pub(crate) physical: Option<Type>,
    pub(super) type_length: Option<i32>,
    /// Only the root has none.
    pub(crate) repetition: Option<Repetition>,
    pub(super) num_children: Option<usize>,
    converted: Option<ConvertedType>,
    scale: Option<i32>,
    precision: Option<i32>,
    pub(crate) field_id: Option<i32>,
    pub(crate) logical: Option<LogicalType>,
    /// It takes the place of `logical`.
    pub(crate) unknown: Option<UnknownType>,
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
        } else if self.unknown.is_some() {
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
                    let found = Repetition(thrift.i32()?);
                    let is_known = (Repetition::REQUIRED..=Repetition::REPEATED).contains(&found);
                    element.repetition =
                        Some(required(is_known.then_some(found), "repetition_type")?);
                }
                Id::NAME => name = Some(thrift.bytes()?),
                Id::NUM_CHILDREN => element.num_children = Some(thrift.count()?),
                Id::CONVERTED_TYPE => element.converted = Some(ConvertedType(thrift.i32()?)),
                Id::SCALE => element.scale = Some(thrift.i32()?),
                Id::PRECISION => element.precision = Some(thrift.i32()?),
                Id::FIELD_ID => element.field_id = Some(thrift.i32()?),
                Id::LOGICAL_TYPE => thrift.fields(|thrift, id| {
                    let parameters = thrift.raw()?;
                    element.logical = decode_member(id, parameters)?;
                    element.unknown = element.logical.is_none().then(|| UnknownType {
                        id,
                        parameters: parameters.to_vec(),
                    });
                    Ok(())
                })?,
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
        if let Some(UnknownType { id, parameters }) = &self.unknown {
            fields.nested(Id::LOGICAL_TYPE, |union| union.encoded(*id, parameters));
        } else if let Some(logical) = &self.logical {
            encode_logical_type(logical, fields);
        }
    }
}

/// The footer's list of schema elements, encoded once for all the files of a writer.
#[derive(Clone, Default)]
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
