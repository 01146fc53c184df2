//! Lists, structs, maps and unions as JSON.

use std::collections::HashSet;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, MapArray, OffsetSizeTrait, UnionArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Fields, UnionFields};

use super::bind::{Maps, Style};
use super::buffer::{Affix, Text};
use super::column::{Block, Column, Lines, Slot, Values};
use super::json::{keys, object_slots};
use super::strings::{Layout, layout};
use crate::array::size::span;
use crate::array::types::{children, value_type};
use crate::error::{Result, error};
use crate::schema::convert::cast;

/// Gives the items of a row.
type Spans = Box<dyn Fn(usize) -> Range<usize>>;

struct Lists(Spans, Column);

impl Values for Lists {
    fn write(&self, row: usize, out: &mut Text) -> Result<()> {
        write_items(*b"[]", (self.0)(row), out, |item, out| {
            self.1.write_json(item, out)
        })
    }
}

#[inline]
fn write_items(
    [open, close]: [u8; 2],
    items: Range<usize>,
    out: &mut Text,
    write: impl Fn(usize, &mut Text) -> Result<()>,
) -> Result<()> {
    if items.is_empty() {
        out.push(open);
    }
    let mut mark = open;
    for item in items {
        out.push(std::mem::replace(&mut mark, b','));
        write(item, out)?;
        if out.len() > out.enough {
            break;
        }
    }
    out.push(close);
    Ok(())
}

/// The items that `offsets` cover, so that a slice costs no more than its own rows, and each row's among those.
fn covered<O: OffsetSizeTrait>(offsets: &OffsetBuffer<O>, items: &dyn Array) -> (Spans, ArrayRef) {
    let (offsets, all) = (offsets.clone(), span(offsets, &(0..offsets.len() - 1)));
    let spans = move |row: usize| {
        offsets[row].as_usize() - all.start..offsets[row + 1].as_usize() - all.start
    };
    (Box::new(spans), items.slice(all.start, all.len()))
}

fn viewed<O: OffsetSizeTrait>(array: &dyn Array) -> (Spans, ArrayRef) {
    let lists = array.as_list_view::<O>();
    let (starts, sizes) = (lists.offsets().clone(), lists.sizes().clone());
    let spans = move |row: usize| starts[row].as_usize()..(starts[row] + sizes[row]).as_usize();
    (Box::new(spans), lists.values().clone())
}

/// For any kind of list.
pub(super) fn lists(array: &dyn Array, style: Style) -> Result<Box<dyn Values>> {
    let (spans, items) = match array.data_type() {
        DataType::List(_) => covered(
            array.as_list::<i32>().offsets(),
            array.as_list::<i32>().values(),
        ),
        DataType::LargeList(_) => covered(
            array.as_list::<i64>().offsets(),
            array.as_list::<i64>().values(),
        ),
        DataType::ListView(_) => viewed::<i32>(array),
        DataType::LargeListView(_) => viewed::<i64>(array),
        _ => {
            let lists = array.as_fixed_size_list();
            let size = lists.value_length() as usize;
            let spans: Spans = Box::new(move |row| row * size..(row + 1) * size);
            (spans, lists.values().clone())
        }
    };
    let items = style.bind(children(array.data_type())[0], &items)?;
    Ok(Box::new(Lists(spans, items)))
}

struct Objects {
    members: Vec<(Slot, Column)>,
    end: Affix,
}

impl Values for Objects {
    fn write(&self, row: usize, out: &mut Text) -> Result<()> {
        for (slot, column) in &self.members {
            column.write(row, slot, out)?;
        }
        out.push_affix(&self.end);
        Ok(())
    }

    fn write_block(&self, block: Block, prefix: &Affix, lines: &mut Lines) -> Result<()> {
        block.push_affix(prefix, lines);
        for (slot, column) in &self.members {
            column.write_block(block, slot, lines)?;
        }
        block.push_affix(&self.end, lines);
        Ok(())
    }
}

pub(super) fn objects<'a>(
    names: impl IntoIterator<Item = &'a str>,
    fields: &Fields,
    columns: &[ArrayRef],
    style: Style,
) -> Result<Box<dyn Values>> {
    let (slots, end) = object_slots(names);
    let members = slots.into_iter().zip(fields).zip(columns);
    let members = members.map(|((slot, field), column)| Ok((slot, style.bind(field, column)?)));
    Ok(Box::new(Objects {
        members: members.collect::<Result<_>>()?,
        end: Affix::new(end.as_bytes()),
    }))
}

struct MapObjects {
    spans: Spans,
    keys: Column,
    values: Column,
    /// The keys as they are, if they must differ.
    distinct: Option<Box<dyn Layout>>,
}

impl Values for MapObjects {
    fn write(&self, row: usize, out: &mut Text) -> Result<()> {
        let entries = (self.spans)(row);
        if let Some(key) = self
            .distinct
            .as_ref()
            .and_then(|keys| repeated(&**keys, entries.clone()))
        {
            return Err(error!(
                Value,
                "a map has the key `{}` twice, and readers of a JSON object would keep only one; set \
                 `jsonl.maps=pairs` to write maps as arrays of pairs",
                String::from_utf8_lossy(&key[..key.len().min(60)])
            ));
        }
        write_items(*b"{}", entries, out, |entry, out| {
            self.keys.values.write(entry, out)?;
            out.push(b':');
            self.values.write_json(entry, out)
        })
    }
}

fn repeated(keys: &dyn Layout, entries: Range<usize>) -> Option<&[u8]> {
    const FEW: usize = 8;
    if entries.len() > FEW {
        let mut seen = HashSet::with_capacity(entries.len());
        return entries
            .map(|entry| keys.value(entry))
            .find(|key| !seen.insert(*key));
    }
    let mut seen = [&[][..]; FEW];
    for (count, entry) in entries.enumerate() {
        seen[count] = keys.value(entry);
        if seen[..count].contains(&seen[count]) {
            return Some(seen[count]);
        }
    }
    None
}

pub(super) fn maps(maps: &MapArray, style: Style) -> Result<Box<dyn Values>> {
    let (spans, entries) = covered(maps.offsets(), maps.entries());
    let (fields, columns) = (entries.as_struct().fields(), entries.as_struct().columns());
    let key_type = value_type(fields[0].data_type());
    if style.maps == Maps::Pairs || !key_type.is_string() {
        let values = objects(["key", "value"], fields, columns, style)?;
        return Ok(Box::new(Lists(
            spans,
            Column {
                nulls: None,
                values,
            },
        )));
    }
    let keys = match columns[0].data_type() == key_type {
        true => columns[0].clone(),
        false => cast(&columns[0], key_type)?,
    };
    Ok(Box::new(MapObjects {
        spans,
        keys: style.bind_array(&keys, None, None)?,
        values: style.bind(&fields[1], &columns[1])?,
        distinct: (style.maps == Maps::DistinctObjects).then(|| layout(&keys)),
    }))
}

struct Unions {
    array: UnionArray,
    /// Each member's type id, and its key with the opening brace.
    members: Vec<(i8, Affix, Column)>,
}

impl Unions {
    fn locate(&self, row: usize) -> Option<(&Affix, &Column, usize)> {
        let type_id = self.array.type_id(row);
        let (_, key, column) = self.members.iter().find(|member| member.0 == type_id)?;
        let row = self.array.value_offset(row);
        (!column.is_null(row)).then_some((key, column, row))
    }
}

impl Values for Unions {
    fn write(&self, row: usize, out: &mut Text) -> Result<()> {
        if let Some((key, column, row)) = self.locate(row) {
            out.push_affix(key);
            column.values.write(row, out)?;
            out.push(b'}');
        }
        Ok(())
    }
}

pub(super) fn unions(array: &UnionArray, fields: &UnionFields, style: Style) -> Result<Column> {
    let keys = keys(fields.iter().map(|(_, field)| field.name().as_str()));
    let members = fields.iter().zip(keys).map(|((id, field), key)| {
        let key = Affix::new(&[b"{", &key[..]].concat());
        Ok((id, key, style.bind(field, array.child(id))?))
    });
    let unions = Unions {
        array: array.clone(),
        members: members.collect::<Result<_>>()?,
    };
    let valid = BooleanBuffer::collect_bool(array.len(), |row| unions.locate(row).is_some());
    Ok(Column {
        nulls: Some(NullBuffer::new(valid)),
        values: Box::new(unions),
    })
}
