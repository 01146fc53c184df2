//! Builds the `parquet` crate's schema from the footer's list of elements.
//!
//! That crate's own parser does not check the types of fields and recurses without a bound, and
//! its schema conversion panics on a few shapes. All of those are refused here.

use std::collections::HashSet;
use std::sync::Arc;

use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::thrift::{Thrift, required};
use crate::error::{Result, error};
use crate::settings::limits::{Limit, Limits};

/// A file's schema in Parquet's own terms.
#[derive(Debug)]
pub(super) struct Elements {
    pub(super) descriptor: SchemaDescriptor,
    /// The first leaf and repetition level of each repeated group whose first field is optional.
    /// In a map that breaks the rules, but some writers do it.
    pub(super) optional_keys: HashSet<(usize, usize)>,
    /// The leaves of a logical type whose order is not known.
    pub(super) unordered: HashSet<usize>,
}

#[derive(Default)]
struct Element<'a> {
    name: &'a str,
    physical: Option<Physical>,
    length: i32,
    repetition: Option<Repetition>,
    children: usize,
    converted: Option<ConvertedType>,
    scale: i32,
    precision: i32,
    id: Option<i32>,
    logical: Option<LogicalType>,
    is_unordered: bool,
}

/// What the ancestors of an element add up to.
#[derive(Clone, Copy, Default)]
struct Ancestry {
    depth: u64,
    repeats: usize,
    name_bytes: u64,
    in_list_or_map: bool,
}

struct Builder<'a> {
    elements: std::vec::IntoIter<Element<'a>>,
    limits: &'a Limits,
    leaves: usize,
    path_bytes: u64,
    optional_keys: HashSet<(usize, usize)>,
    unordered: HashSet<usize>,
}

impl Elements {
    pub(super) fn read<'a>(thrift: &mut Thrift<'a>, limits: &'a Limits) -> Result<Self> {
        let mut elements = Vec::new();
        thrift.items(|thrift| {
            limits.check(Limit::Columns, elements.len() as u64)?;
            elements.push(element(thrift)?);
            Ok(())
        })?;
        let (optional_keys, unordered) = Default::default();
        let elements = elements.into_iter();
        let mut builder = Builder {
            elements,
            limits,
            leaves: 0,
            path_bytes: 0,
            optional_keys,
            unordered,
        };
        let root = builder.next()?;
        let fields = builder.children(root.children, Ancestry::default())?;
        if builder.elements.len() > 0 {
            return Err(error!(Corrupt, "the schema has fields outside its root"));
        }
        let root = Type::group_type_builder(root.name)
            .with_fields(fields)
            .build()
            .map_err(refused)?;
        let Builder {
            optional_keys,
            unordered,
            ..
        } = builder;
        Ok(Self {
            descriptor: SchemaDescriptor::new(Arc::new(root)),
            optional_keys,
            unordered,
        })
    }
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<Element<'a>> {
        self.elements
            .next()
            .ok_or_else(|| error!(Corrupt, "the schema has fewer fields than it claims"))
    }

    fn children(&mut self, count: usize, above: Ancestry) -> Result<Vec<TypePtr>> {
        (0..count)
            .map(|_| self.field(above).map(Arc::new))
            .collect()
    }

    fn field(&mut self, above: Ancestry) -> Result<Type> {
        let element = self.next()?;
        let repetition = required(element.repetition, "repetition_type")?;
        let is_repeated = repetition == Repetition::REPEATED;
        let mut here = Ancestry {
            depth: above.depth + u64::from(!(is_repeated && above.in_list_or_map)),
            repeats: above.repeats + usize::from(is_repeated),
            name_bytes: above.name_bytes + (element.name.len() + size_of::<String>()) as u64,
            in_list_or_map: false,
        };
        self.limits.check(Limit::Depth, here.depth)?;
        let converted = element
            .converted
            .filter(|_| element.logical.is_none())
            .unwrap_or(ConvertedType::NONE);
        if let Some(physical) = element.physical.filter(|_| element.children == 0) {
            // Each leaf keeps a copy of its whole path.
            self.path_bytes += here.name_bytes;
            self.limits.check(Limit::MetadataSize, self.path_bytes)?;
            self.unordered
                .extend(element.is_unordered.then_some(self.leaves));
            self.leaves += 1;
            let (precision, scale) = match &element.logical {
                Some(LogicalType::Decimal(decimal)) => (decimal.precision, decimal.scale),
                _ => (element.precision, element.scale),
            };
            let leaf =
                Type::primitive_type_builder(element.name, physical).with_repetition(repetition);
            let leaf = leaf
                .with_length(element.length)
                .with_precision(precision)
                .with_scale(scale)
                .with_id(element.id);
            return leaf
                .with_converted_type(converted)
                .with_logical_type(element.logical)
                .build()
                .map_err(refused);
        }
        let converted = match element.logical {
            Some(LogicalType::List) => ConvertedType::LIST,
            Some(LogicalType::Map) => ConvertedType::MAP,
            _ => converted,
        };
        let is_map =
            !is_repeated && matches!(converted, ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE);
        here.in_list_or_map = is_map || (!is_repeated && converted == ConvertedType::LIST);
        let first_leaf = self.leaves;
        let fields = self.children(element.children, here)?;
        if is_map && fields.iter().any(|field| field.is_primitive()) {
            return Err(error!(
                Corrupt,
                "the map `{}` has no group of keys and values", element.name
            ));
        }
        if is_repeated && fields.first().is_some_and(|first| first.is_optional()) {
            self.optional_keys.insert((first_leaf, here.repeats));
        }
        let group = Type::group_type_builder(element.name)
            .with_repetition(repetition)
            .with_id(element.id);
        group
            .with_converted_type(converted)
            .with_fields(fields)
            .build()
            .map_err(refused)
    }
}

pub(super) fn refused(cause: parquet::errors::ParquetError) -> crate::error::Error {
    error!(Corrupt, "the schema is not valid: {cause}")
}

fn element<'a>(thrift: &mut Thrift<'a>) -> Result<Element<'a>> {
    /// The variant with this number in the format.
    fn variant<T: Copy>(all: &[T], number_of: fn(T) -> i32, number: i32) -> Option<T> {
        all.iter().copied().find(|it| number_of(*it) == number)
    }
    let mut it = Element::default();
    let mut name = None;
    thrift.fields(|thrift, id| {
        match id {
            1 => {
                it.physical = Some(required(
                    variant(Physical::VARIANTS, |it| it as i32, thrift.i32()?),
                    "type",
                )?)
            }
            2 => it.length = thrift.i32()?,
            3 => it.repetition = variant(Repetition::VARIANTS, |it| it as i32, thrift.i32()?),
            4 => name = Some(thrift.bytes()?),
            5 => it.children = thrift.count()?,
            6 => it.converted = variant(ConvertedType::VARIANTS, |it| it as i32, thrift.i32()?),
            7 => it.scale = thrift.i32()?,
            8 => it.precision = thrift.i32()?,
            9 => it.id = Some(thrift.i32()?),
            10 => {
                it.logical = logical_type(thrift)?;
                it.is_unordered = it.logical.is_none();
            }
            _ => {}
        }
        Ok(())
    })?;
    it.name = str::from_utf8(required(name, "name")?)
        .map_err(|_| error!(Corrupt, "a column's name is not UTF-8"))?;
    Ok(it)
}

/// `None` for a type that Arrow has no counterpart of, which is read as what it is stored as.
fn logical_type(thrift: &mut Thrift) -> Result<Option<LogicalType>> {
    let mut logical = None;
    thrift.fields(|thrift, kind| {
        let (mut numbers, mut flag, mut unit) = ([0; 2], false, None);
        thrift.fields(|thrift, id| {
            match (kind, id) {
                (5, 1 | 2) | (10, 1) => numbers[id as usize - 1] = thrift.i32()?,
                (7 | 8, 1) | (10, 2) => flag = thrift.bool()?,
                (7 | 8, 2) => thrift.fields(|_, id| {
                    let units = [
                        (1, TimeUnit::MILLIS),
                        (2, TimeUnit::MICROS),
                        (3, TimeUnit::NANOS),
                    ];
                    unit = units.into_iter().find(|it| it.0 == id).map(|it| it.1);
                    Ok(())
                })?,
                _ => {}
            }
            Ok(())
        })?;
        logical = match kind {
            1 => Some(LogicalType::String),
            2 => Some(LogicalType::Map),
            3 => Some(LogicalType::List),
            4 => Some(LogicalType::Enum),
            5 => Some(LogicalType::decimal(numbers[0], numbers[1])),
            6 => Some(LogicalType::Date),
            7 => unit.map(|unit| LogicalType::time(flag, unit)),
            8 => unit.map(|unit| LogicalType::timestamp(flag, unit)),
            10 if matches!(numbers[0], 8 | 16 | 32 | 64) => {
                Some(LogicalType::integer(numbers[0] as i8, flag))
            }
            10 => return Err(error!(Corrupt, "an integer type has {} bits", numbers[0])),
            11 => Some(LogicalType::Unknown),
            12 => Some(LogicalType::Json),
            13 => Some(LogicalType::Bson),
            14 => Some(LogicalType::Uuid),
            15 => Some(LogicalType::Float16),
            _ => None,
        };
        Ok(())
    })?;
    Ok(logical)
}
