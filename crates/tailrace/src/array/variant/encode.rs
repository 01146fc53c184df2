//! Encodes the parts of a variant, each in the fewest bytes that VariantEncoding.md allows.

use super::basic_type::{ARRAY, OBJECT, PRIMITIVE, SHORT_STRING};
use super::primitive_type::{BINARY, STRING};

/// The bytes that it takes to write numbers up to `max`.
fn width_of(max: usize) -> usize {
    (max.max(1).ilog2() as usize / 8 + 1).min(4)
}

fn put(number: usize, width: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(&number.to_le_bytes()[..width]);
}

fn put_offsets(lengths: impl Iterator<Item = usize>, width: usize, out: &mut Vec<u8>) {
    put(0, width, out);
    lengths.fold(0, |end, len| {
        put(end + len, width, out);
        end + len
    });
}

pub(super) fn primitive(kind: u8, data: &[u8], out: &mut Vec<u8>) {
    if kind == STRING && data.len() < 64 {
        out.push((data.len() as u8) << 2 | SHORT_STRING);
    } else {
        out.push(kind << 2 | PRIMITIVE);
        if kind == STRING || kind == BINARY {
            put(data.len(), 4, out);
        }
    }
    out.extend_from_slice(data);
}

/// An array, or with the `ids` of its fields, in the order of their names, an object.
pub(super) fn container(ids: Option<&[usize]>, values: &[&[u8]], out: &mut Vec<u8>) {
    let lengths = || values.iter().map(|value| value.len());
    let (width, is_large) = (width_of(lengths().sum()), values.len() > 255);
    let id_width = width_of(ids.into_iter().flatten().copied().max().unwrap_or(0));
    let (header, kind) = match ids {
        Some(_) => (usize::from(is_large) << 4 | (id_width - 1) << 2, OBJECT),
        None => (usize::from(is_large) << 2, ARRAY),
    };
    out.push(((header | (width - 1)) as u8) << 2 | kind);
    put(values.len(), if is_large { 4 } else { 1 }, out);
    ids.into_iter()
        .flatten()
        .for_each(|id| put(*id, id_width, out));
    put_offsets(lengths(), width, out);
    values.iter().for_each(|value| out.extend_from_slice(value));
}

pub(super) fn metadata(names: &[&str]) -> Vec<u8> {
    let lengths = || names.iter().map(|name| name.len());
    let width = width_of(lengths().sum::<usize>().max(names.len()));
    let mut out = vec![(width as u8 - 1) << 6 | 1];
    put(names.len(), width, &mut out);
    put_offsets(lengths(), width, &mut out);
    names
        .iter()
        .for_each(|name| out.extend_from_slice(name.as_bytes()));
    out
}
