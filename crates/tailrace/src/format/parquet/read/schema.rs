//! The file's Arrow schema, and where each of its fields lies in Parquet's levels.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, IntervalUnit, Schema, SchemaRef, TimeUnit};
use parquet::basic::{LogicalType, Type as Physical};

use super::elements::{Elements, refused};
use super::footer::Footer;
use super::options::ParquetReadOptions;
use super::stored::{self, restore_encodings, restore_leaf};
use crate::array::types;
use crate::array::types::value_type;
use crate::codec::request::ScanRequest;
use crate::error::{Result, error};
use crate::schema::projection::Pick;

/// An Arrow field, placed in the levels of the leaves under it.
#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) field: FieldRef,
    pub(super) place: Place,
    /// A struct's fields, or the one item of a list or map. A leaf has none.
    pub(super) children: Vec<Node>,
    /// The number in the file of its first leaf.
    pub(super) leaf: usize,
}

/// Which entries of the levels are slots of an array, and which of those are not null.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    /// The lists around it. An entry with a higher repetition level continues a slot.
    pub(super) lists: usize,
    /// The definition level from which the nearest of those lists has an item.
    pub(super) exists: usize,
    /// The definition level from which the slot is not null.
    pub(super) defined: usize,
}

/// Gives the schema of all columns, and a node for each.
pub(super) fn convert(footer: &Footer, options: &ScanRequest) -> Result<(SchemaRef, Vec<Node>)> {
    let elements = &footer.elements;
    let plain =
        parquet::arrow::parquet_to_arrow_schema(&elements.descriptor, None).map_err(refused)?;
    let stored = stored::stored_schema(footer, &options.limits)?.unwrap_or_else(Schema::empty);
    let int96_unit = options.by_format.get::<ParquetReadOptions>().int96_unit;
    let mut walk = Walk {
        elements,
        next_leaf: 0,
        views: options.views,
        int96_unit,
    };
    let nodes = walk.named(plain.fields(), stored.fields(), Place::default())?;
    if walk.next_leaf != elements.descriptor.num_columns() {
        return Err(error!(
            Unsupported,
            "a map has keys or values without any field"
        ));
    }
    let mut metadata = stored.metadata;
    let pairs = footer
        .metadata
        .iter()
        .filter(|(key, _)| !stored::KEYS.contains(&key.as_str()));
    metadata
        .extend(pairs.filter_map(|(key, value)| Some((key.as_str(), str::from_utf8(value).ok()?))));
    Ok((
        Arc::new(Schema::new_with_metadata(fields_of(&nodes), metadata)),
        nodes,
    ))
}

fn fields_of(nodes: &[Node]) -> Fields {
    nodes.iter().map(|node| Arc::clone(&node.field)).collect()
}

impl Node {
    /// What `pick` leaves of this node.
    pub(super) fn pruned(&self, pick: &Pick) -> Self {
        let Some(picks) = &pick.children else {
            return self.clone();
        };
        let children = picks
            .iter()
            .map(|pick| self.children[pick.index].pruned(pick))
            .collect();
        Self {
            field: pick.field(&self.field),
            children,
            ..*self
        }
    }

    /// Calls `visit` with each leaf under it, in the file's order.
    pub(super) fn each_leaf<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        if self.children.is_empty() {
            visit(self);
        }
        self.children
            .iter()
            .for_each(|child| child.each_leaf(visit));
    }
}

struct Walk<'a> {
    elements: &'a Elements,
    next_leaf: usize,
    views: bool,
    int96_unit: Option<TimeUnit>,
}

impl Walk<'_> {
    /// Pairs fields by name, since a tool may drop or add columns and keep the stored schema.
    fn named(&mut self, plain: &Fields, stored: &[FieldRef], place: Place) -> Result<Vec<Node>> {
        let mut by_name: Option<HashMap<_, _>> = None;
        let nodes = plain.iter().enumerate().map(|(index, field)| {
            let same = stored
                .get(index)
                .filter(|it| it.name() == field.name())
                .or_else(|| {
                    let by_name = by_name
                        .get_or_insert_with(|| stored.iter().map(|it| (it.name(), it)).collect());
                    by_name.get(field.name()).copied()
                });
            self.node(field, same, place, field.is_nullable())
                .map_err(|cause| cause.in_column(field.name()))
        });
        nodes.collect()
    }

    fn node(
        &mut self,
        plain: &Field,
        stored: Option<&FieldRef>,
        mut place: Place,
        optional: bool,
    ) -> Result<Node> {
        use DataType as T;
        place.defined += usize::from(optional);
        let inside = Place {
            lists: place.lists + 1,
            exists: place.defined + 1,
            defined: place.defined + 1,
        };
        let (leaf, shape) = (self.next_leaf, stored.map(|it| value_type(it.data_type())));
        let mut field = plain.clone();
        let (data_type, children) = match plain.data_type() {
            T::Struct(fields) => {
                let stored: &[FieldRef] = if let Some(T::Struct(stored)) = shape {
                    stored
                } else {
                    &[]
                };
                let children = self.named(fields, stored, place)?;
                (T::Struct(fields_of(&children)), children)
            }
            T::List(item) => {
                let item = self.node(
                    item,
                    shape.and_then(types::item),
                    inside,
                    item.is_nullable(),
                )?;
                (list_like(shape, Arc::clone(&item.field)), vec![item])
            }
            T::Map(entries, _) => {
                let stored = if let Some(T::Map(entries, _)) = shape {
                    Some(entries)
                } else {
                    None
                };
                let entries = self.entries(entries, stored, inside)?;
                (
                    T::Map(
                        Arc::clone(&entries.field),
                        matches!(shape, Some(T::Map(_, true))),
                    ),
                    vec![entries],
                )
            }
            _ => (self.leaf(&mut field, stored, place)?, Vec::new()),
        };
        match stored {
            Some(stored) => {
                // The values of a run-end array have a field of their own to say if they may be null.
                let has_runs = matches!(stored.data_type(), T::RunEndEncoded(..));
                let nullable = if has_runs {
                    stored.is_nullable()
                } else {
                    field.is_nullable()
                };
                field = renamed(&field, stored).with_nullable(nullable);
                field = field.with_data_type(restore_encodings(data_type, stored.data_type()));
                field = field.with_dict_is_ordered(stored.dict_is_ordered() == Some(true));
            }
            None => field.set_data_type(data_type),
        }
        Ok(Node {
            field: Arc::new(field),
            place,
            children,
            leaf,
        })
    }

    /// The keys and values of a map, which pair with the stored ones whatever their names.
    fn entries(&mut self, plain: &Field, stored: Option<&FieldRef>, place: Place) -> Result<Node> {
        let pair = |field: &Field| match field.data_type() {
            DataType::Struct(pair) if pair.len() == 2 => {
                Some([Arc::clone(&pair[0]), Arc::clone(&pair[1])])
            }
            _ => None,
        };
        let [key, value] =
            pair(plain).ok_or_else(|| error!(Corrupt, "a map has no keys and values"))?;
        let [stored_key, stored_value] = stored
            .and_then(|it| pair(it))
            .map_or([None, None], |it| it.map(Some));
        let leaf = self.next_leaf;
        let key_is_optional = self.elements.optional_keys.contains(&(leaf, place.lists));
        let key = self.node(&key, stored_key.as_ref(), place, key_is_optional)?;
        let children = vec![
            key,
            self.node(&value, stored_value.as_ref(), place, value.is_nullable())?,
        ];
        let field = stored.map_or_else(|| plain.clone(), |stored| renamed(plain, stored));
        Ok(Node {
            field: Arc::new(field.with_data_type(DataType::Struct(fields_of(&children)))),
            place,
            children,
            leaf,
        })
    }

    fn leaf(
        &mut self,
        field: &mut Field,
        stored: Option<&FieldRef>,
        place: Place,
    ) -> Result<DataType> {
        use DataType as T;
        let column = self.elements.descriptor.column(self.next_leaf);
        self.next_leaf += 1;
        let levels = (
            column.max_rep_level() as usize,
            column.max_def_level() as usize,
        );
        if levels != (place.lists, place.defined) || place.defined > usize::from(u8::MAX) {
            return Err(error!(
                Unsupported,
                "its nesting has no counterpart in Arrow"
            ));
        }
        let mut data_type = match field.data_type() {
            T::Interval(_) => T::Interval(IntervalUnit::MonthDayNano),
            T::Decimal256(precision, _) if *precision > arrow_schema::DECIMAL256_MAX_PRECISION => {
                return Err(error!(
                    Unsupported,
                    "Arrow has no decimal of {precision} digits"
                ));
            }
            other => other.clone(),
        };
        if data_type.is_null() {
            field.set_nullable(true);
        }
        let extension = match column.logical_type_ref() {
            Some(LogicalType::Uuid) => Some("arrow.uuid"),
            Some(LogicalType::Json) => Some("arrow.json"),
            _ => None,
        };
        if let Some(stored) = stored {
            data_type = restore_leaf(
                data_type,
                value_type(stored.data_type()),
                column.physical_type(),
            );
        } else if let Some(name) = extension {
            field.metadata_mut().extend([
                ("ARROW:extension:name", name),
                ("ARROW:extension:metadata", ""),
            ]);
        }
        let views =
            self.views && !stored.is_some_and(|it| matches!(it.data_type(), T::Dictionary(..)));
        Ok(match data_type {
            T::Utf8 | T::LargeUtf8 if views => T::Utf8View,
            T::Binary | T::LargeBinary if views => T::BinaryView,
            T::Timestamp(unit, zone) if column.physical_type() == Physical::INT96 => {
                T::Timestamp(self.int96_unit.unwrap_or(unit), zone)
            }
            other => other,
        })
    }
}

/// `plain` with the name and metadata of `stored`. The field id in Parquet's own schema wins.
fn renamed(plain: &Field, stored: &Field) -> Field {
    let mut metadata = stored.metadata().clone();
    metadata.extend(plain.metadata().iter());
    plain
        .clone()
        .with_name(stored.name())
        .with_metadata(metadata)
}

/// A list of `item`, of the same kind as `stored`.
fn list_like(stored: Option<&DataType>, item: FieldRef) -> DataType {
    use DataType as T;
    match stored {
        Some(T::LargeList(_)) => T::LargeList(item),
        Some(T::ListView(_)) => T::ListView(item),
        Some(T::LargeListView(_)) => T::LargeListView(item),
        Some(T::FixedSizeList(_, size)) if *size >= 0 => T::FixedSizeList(item, *size),
        _ => T::List(item),
    }
}
