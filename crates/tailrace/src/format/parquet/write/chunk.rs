//! A column chunk's pages, and the metadata that describes them.

use std::cmp::Ordering;

use super::effort::Effort;
use super::page::{DataPage, Framed, PageKind, Pager, Wire};
use super::plan::Column;
use super::statistics::{Statistics, compare};
use super::thrift::{Fields, write_struct};
use super::types::Order;
use crate::codec::spool::Spool;

#[derive(Clone, Copy)]
struct Location {
    size: u32,
    rows: u32,
}

#[derive(Default)]
pub(super) struct ChunkBuilder {
    pub(super) data: Spool,
    locations: Vec<Location>,
    statistics: Vec<Statistics>,
    encodings: Vec<(PageKind, Wire, i32)>,
    uncompressed_size: u64,
    /// Whether compressing the levels and the values gained when it was last tried.
    pub(super) shrank: [Option<bool>; 2],
}

impl ChunkBuilder {
    /// How hard to compress the page that comes `ahead` pages after the next.
    pub(super) fn efforts(&self, ahead: usize) -> [Effort; 2] {
        self.shrank
            .map(|shrank| Effort::for_page(self.locations.len() + ahead, shrank))
    }

    pub(super) fn push(&mut self, page: DataPage) {
        self.count(&page.framed);
        self.shrank = [0, 1].map(|part| page.framed.shrank[part].or(self.shrank[part]));
        self.locations.push(Location {
            size: page.framed.bytes.len() as u32,
            rows: page.rows as u32,
        });
        self.statistics.push(page.statistics);
        self.data.append(page.framed.bytes);
    }

    fn count(&mut self, page: &Framed) {
        self.uncompressed_size += page.uncompressed_size as u64;
        match self
            .encodings
            .iter_mut()
            .find(|it| (it.0, it.1) == (page.kind, page.encoding))
        {
            Some((.., count)) => *count += 1,
            None => self.encodings.push((page.kind, page.encoding, 1)),
        }
    }

    pub(super) fn finish(
        mut self,
        pager: Pager<'_>,
        dictionary: Option<Framed>,
        bloom_filter: Option<Vec<u8>>,
    ) -> Chunk {
        let mut data = Spool::default();
        if let Some(dictionary) = dictionary {
            self.count(&dictionary);
            self.encodings.rotate_right(1);
            data = dictionary.bytes;
        }
        let dictionary_size = data.len();
        data.append(self.data);
        let mut statistics = Statistics::default();
        self.statistics
            .iter()
            .for_each(|page| statistics.merge(page, pager.column.leaf.storage));
        let has_index = pager.plan.options.page_index;
        Chunk {
            size: data.len(),
            data,
            bloom_filter,
            dictionary_size,
            uncompressed_size: self.uncompressed_size,
            column_index: if has_index {
                column_index(&self.statistics, pager.column)
            } else {
                Vec::new()
            },
            locations: if has_index {
                self.locations
            } else {
                Vec::new()
            },
            encodings: self.encodings,
            statistics,
        }
    }
}

pub(super) struct Chunk {
    pub(super) data: Spool,
    pub(super) bloom_filter: Option<Vec<u8>>,
    pub(super) size: u64,
    pub(super) uncompressed_size: u64,
    pub(super) statistics: Statistics,
    /// Empty if there is none.
    pub(super) column_index: Vec<u8>,
    dictionary_size: u64,
    locations: Vec<Location>,
    encodings: Vec<(PageKind, Wire, i32)>,
}

impl Chunk {
    pub(super) fn memory(&self) -> usize {
        self.data.memory()
            + self.bloom_filter.as_ref().map_or(0, Vec::len)
            + self.column_index.len()
            + size_of::<Self>()
    }

    pub(super) fn encodings(&self) -> Vec<Wire> {
        let mut encodings: Vec<_> = self
            .encodings
            .iter()
            .map(|it| it.1)
            .chain([Wire::Rle])
            .collect();
        encodings.sort_unstable();
        encodings.dedup();
        encodings
    }

    /// Appends the `OffsetIndex`, if there is one, of a chunk that begins at `start`.
    pub(super) fn write_offset_index(&self, start: u64, out: &mut Vec<u8>) {
        if self.locations.is_empty() {
            return;
        }
        let (mut offset, mut row) = (start + self.dictionary_size, 0);
        write_struct(out, |index| {
            index.structs(1, &self.locations, |fields, page| {
                fields.i64(1, offset);
                fields.i32(2, page.size as i32);
                fields.i64(3, row);
                offset += u64::from(page.size);
                row += u64::from(page.rows);
            });
        });
    }

    /// Appends the `ColumnMetaData`. `bloom_filter` is the place and size of that.
    pub(super) fn write_metadata(
        &self,
        column: &Column,
        start: u64,
        bloom_filter: Option<(u64, usize)>,
        out: &mut Vec<u8>,
    ) {
        write_struct(out, |fields| {
            fields.i32(1, column.leaf.storage.physical.code());
            fields.i32s(2, self.encodings().into_iter().map(|it| it as i32));
            fields.binaries(3, column.leaf.path.iter());
            fields.i32(4, column.codec_code());
            fields.i64(5, self.statistics.slots);
            fields.i64(6, self.uncompressed_size);
            fields.i64(7, self.size);
            fields.i64(9, start + self.dictionary_size);
            if self.dictionary_size > 0 {
                fields.i64(11, start);
            }
            if column.statistics {
                fields.nested(12, |fields| {
                    write_statistics(&self.statistics, column, fields)
                });
            }
            fields.structs(13, &self.encodings, |fields, (kind, encoding, count)| {
                fields.i32(1, *kind as i32);
                fields.i32(2, *encoding as i32);
                fields.i32(3, *count);
            });
            if let Some((offset, size)) = bloom_filter {
                fields.i64(14, offset);
                fields.i32(15, size as i32);
            }
        });
    }
}

fn write_statistics(statistics: &Statistics, column: &Column, fields: &mut Fields<'_>) {
    fields.i64(3, statistics.nulls);
    if let Some([least, greatest]) = statistics.enclosing_bounds() {
        fields.binary(5, &greatest.bytes);
        fields.binary(6, &least.bytes);
        fields.bool(7, greatest.exact);
        fields.bool(8, least.exact);
    }
    if column.leaf.storage.order() == Order::Float {
        fields.i64(9, statistics.nans);
    }
}

/// The `ColumnIndex`, which needs bounds for every page that has a value.
fn column_index(pages: &[Statistics], column: &Column) -> Vec<u8> {
    let storage = column.leaf.storage;
    let is_null = |page: &Statistics| page.nulls == page.slots;
    let mut out = Vec::new();
    if !column.statistics
        || storage.order() == Order::Undefined
        || pages
            .iter()
            .any(|it| it.enclosing_bounds().is_none() && !is_null(it))
    {
        return out;
    }
    let bounds = pages.iter().filter_map(|page| page.bounds.as_ref());
    let never = |order: Ordering| {
        let mut pairs = bounds
            .clone()
            .zip(bounds.clone().skip(1))
            .flat_map(|(a, b)| a.iter().zip(b));
        pairs.all(|(a, b)| compare(&a.bytes, &b.bytes, storage) != order)
    };
    let side = |side: usize| {
        pages
            .iter()
            .map(move |page| page.bounds.as_ref().map_or(&[][..], |it| &it[side].bytes))
    };
    write_struct(&mut out, |index| {
        index.bools(1, pages.iter().map(is_null));
        index.binaries(2, side(0));
        index.binaries(3, side(1));
        index.i32(
            4,
            if never(Ordering::Greater) {
                1
            } else if never(Ordering::Less) {
                2
            } else {
                0
            },
        );
        index.i64s(5, pages.iter().map(|page| page.nulls));
        if storage.order() == Order::Float {
            index.i64s(8, pages.iter().map(|page| page.nans));
        }
    });
    out
}
