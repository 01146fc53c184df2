//! The values of any Arrow array as JSON, from which they can be recovered exactly.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Write};
use std::ops::Range;

use tailrace::Result;
use tailrace::arrow_array::cast::AsArray;
use tailrace::arrow_array::types::RunEndIndexType;
use tailrace::arrow_array::{
    Array, ArrayRef, GenericListArray, GenericListViewArray, OffsetSizeTrait, RunArray, UnionArray,
    downcast_dictionary_array, downcast_run_array,
};
use tailrace::arrow_buffer::{ArrowNativeType, NullBuffer};
use tailrace::arrow_schema::{DataType, Field, Fields};
use tailrace::frontend::{children, in_column, is_variant};

use super::json::quoted;
use super::scalar::Scalars;
use super::variant;

/// An array, ready to have its rows written.
pub(crate) struct Values<'a> {
    nulls: Option<&'a NullBuffer>,
    layout: Layout<'a>,
}

type Lookup<'a, T> = Box<dyn Fn(usize) -> T + 'a>;

enum Layout<'a> {
    Null,
    Scalars(Scalars<'a>),
    /// The JSON of each variant.
    Variants(Vec<String>),
    List(Lookup<'a, Range<usize>>, Box<Values<'a>>),
    /// Each member with its key, which is encoded and has its colon.
    Struct(Vec<(String, Values<'a>)>),
    Union(&'a UnionArray, HashMap<i8, (String, Values<'a>)>),
    /// A dictionary or runs: each row stands for a row of another array.
    Indirect(Lookup<'a, usize>, Box<Values<'a>>),
}

impl<'a> Values<'a> {
    pub(crate) fn of_field(field: &Field, array: &'a dyn Array) -> Result<Self> {
        if !is_variant(field) {
            return Self::new(array);
        }
        let json =
            variant::to_json(array.as_struct()).map_err(|cause| in_column(cause, field.name()))?;
        Ok(Self {
            nulls: array.nulls(),
            layout: Layout::Variants(json),
        })
    }

    /// The `items` of any kind of list.
    fn items(list: &dyn Array, items: &'a ArrayRef) -> Result<Box<Self>> {
        Self::of_field(children(list.data_type())[0], items).map(Box::new)
    }

    pub(crate) fn new(array: &'a dyn Array) -> Result<Self> {
        let layout = match array.data_type() {
            DataType::Null => Layout::Null,
            DataType::List(_) => list(array.as_list::<i32>())?,
            DataType::LargeList(_) => list(array.as_list::<i64>())?,
            DataType::ListView(_) => list_view(array.as_list_view::<i32>())?,
            DataType::LargeListView(_) => list_view(array.as_list_view::<i64>())?,
            DataType::FixedSizeList(..) => {
                let lists = array.as_fixed_size_list();
                let size = lists.value_length() as usize;
                Layout::List(
                    Box::new(move |row| row * size..(row + 1) * size),
                    Self::items(lists, lists.values())?,
                )
            }
            // Keys may repeat and need not be strings, so a map is a list of pairs.
            DataType::Map(..) => {
                let maps = array.as_map();
                let pairs = Self {
                    nulls: None,
                    layout: members(
                        ["key", "value"],
                        maps.entries().fields(),
                        maps.entries().columns(),
                    )?,
                };
                Layout::List(spans(maps.value_offsets()), Box::new(pairs))
            }
            DataType::Struct(fields) => members(
                fields.iter().map(|field| field.name().as_str()),
                fields,
                array.as_struct().columns(),
            )?,
            DataType::Union(fields, _) => {
                let union = array.as_union();
                let keys = keys(fields.iter().map(|(_, field)| field.name().as_str()));
                let members = fields.iter().zip(keys).map(|((id, field), key)| {
                    Ok((id, (key, Self::of_field(field, union.child(id))?)))
                });
                Layout::Union(union, members.collect::<Result<_>>()?)
            }
            _ => downcast_dictionary_array! {
                array => {
                    let keys = array.keys().values();
                    Layout::Indirect(Box::new(|row| keys[row].as_usize()), Box::new(Self::new(array.values())?))
                },
                _ => downcast_run_array! {
                    array => runs(array)?,
                    _ => Layout::Scalars(Scalars::new(array)?),
                }
            },
        };
        Ok(Self {
            nulls: array.nulls(),
            layout,
        })
    }

    /// The layout and row that hold the value, or `None` for a null.
    fn locate(&self, row: usize) -> Option<(&Layout<'a>, usize)> {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return None;
        }
        match &self.layout {
            Layout::Null => None,
            Layout::Indirect(position, values) => values.locate(position(row)),
            Layout::Union(union, members) => {
                let (_, member) = members.get(&union.type_id(row))?;
                member.locate(union.value_offset(row))?;
                Some((&self.layout, row))
            }
            layout => Some((layout, row)),
        }
    }

    pub(crate) fn write_json(&self, row: usize, out: &mut impl Write) -> fmt::Result {
        match self.locate(row) {
            Some((Layout::Scalars(scalars), row)) => scalars.write(row, true, out),
            Some((Layout::Variants(json), row)) => out.write_str(&json[row]),
            Some((Layout::List(span, items), row)) => {
                out.write_char('[')?;
                for (position, item) in span(row).enumerate() {
                    out.write_str(if position == 0 { "" } else { "," })?;
                    items.write_json(item, out)?;
                }
                out.write_char(']')
            }
            Some((Layout::Struct(members), row)) => write_object(members, row, out),
            Some((Layout::Union(union, members), row)) => write_object(
                members.get(&union.type_id(row)),
                union.value_offset(row),
                out,
            ),
            _ => out.write_str("null"),
        }
    }

    /// The value for people, or `None` for a null: like its JSON, but a scalar has no quotes. A long
    /// value is cut at some point after it has filled `width` columns.
    pub(crate) fn text(&self, row: usize, width: usize) -> Option<String> {
        let mut out = Bounded {
            text: String::new(),
            room: width.saturating_add(1).saturating_mul(BYTES_PER_COLUMN),
        };
        let written = match self.locate(row)? {
            (Layout::Scalars(scalars), row) => scalars.write(row, false, &mut out),
            _ => self.write_json(row, &mut out),
        };
        Some(out.text + written.map_or("…", |()| ""))
    }
}

fn write_object<'m, 'a: 'm>(
    members: impl IntoIterator<Item = &'m (String, Values<'a>)>,
    row: usize,
    out: &mut impl Write,
) -> fmt::Result {
    out.write_char('{')?;
    for (position, (key, values)) in members.into_iter().enumerate() {
        out.write_str(if position == 0 { "" } else { "," })?;
        out.write_str(key)?;
        values.write_json(row, out)?;
    }
    out.write_char('}')
}

fn spans<O: OffsetSizeTrait>(offsets: &[O]) -> Lookup<'_, Range<usize>> {
    Box::new(|row| offsets[row].as_usize()..offsets[row + 1].as_usize())
}

fn list<O: OffsetSizeTrait>(lists: &GenericListArray<O>) -> Result<Layout<'_>> {
    Ok(Layout::List(
        spans(lists.value_offsets()),
        Values::items(lists, lists.values())?,
    ))
}

fn list_view<O: OffsetSizeTrait>(lists: &GenericListViewArray<O>) -> Result<Layout<'_>> {
    let span = |row| {
        let start = lists.value_offset(row).as_usize();
        start..start + lists.value_size(row).as_usize()
    };
    Ok(Layout::List(
        Box::new(span),
        Values::items(lists, lists.values())?,
    ))
}

fn runs<R: RunEndIndexType>(runs: &RunArray<R>) -> Result<Layout<'_>> {
    Ok(Layout::Indirect(
        Box::new(|row| runs.get_physical_index(row)),
        Box::new(Values::new(runs.values())?),
    ))
}

fn members<'a>(
    names: impl IntoIterator<Item = &'a str>,
    fields: &Fields,
    columns: &'a [ArrayRef],
) -> Result<Layout<'a>> {
    let members = keys(names).into_iter().zip(fields).zip(columns);
    let members = members.map(|((key, field), column)| Ok((key, Values::of_field(field, column)?)));
    Ok(Layout::Struct(members.collect::<Result<_>>()?))
}

/// JSON parsers keep one of several equal keys, so repeats of `a` become `a_1`, `a_2` and so on,
/// skipping the names that are in use.
fn keys<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let names: Vec<_> = names.into_iter().collect();
    let in_use: HashSet<_> = names.iter().copied().collect();
    let mut repeats = HashMap::new();
    let mut key = |name: &'a str| {
        let Some(repeat) = repeats.get_mut(name) else {
            repeats.insert(name, 0);
            return quoted(name);
        };
        loop {
            *repeat += 1;
            let renamed = format!("{name}_{repeat}");
            if !in_use.contains(renamed.as_str()) {
                return quoted(&renamed);
            }
        }
    };
    names.iter().map(|name| format!("{}:", key(name))).collect()
}

/// Generous for any script, with its combining marks.
const BYTES_PER_COLUMN: usize = 8;

/// Fails once it is full, so that a huge value costs no more than what is shown of it.
struct Bounded {
    text: String,
    room: usize,
}

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let end = (0..=self.room.min(text.len())).rfind(|end| text.is_char_boundary(*end));
        let part = &text[..end.unwrap_or(0)];
        self.text.push_str(part);
        self.room -= part.len();
        if part.len() == text.len() {
            Ok(())
        } else {
            Err(fmt::Error)
        }
    }
}
