//! What a file's footer says.

use std::ops::Range;

use bytes::Bytes;

use super::elements::Elements;
use super::thrift::{Thrift, required};
use crate::error::{Result, error};
use crate::settings::limits::Limits;

#[derive(Debug)]
pub(super) struct Footer {
    pub(super) file_size: u64,
    /// Where the footer starts, and so where the pages end at the latest.
    pub(super) start: u64,
    pub(super) elements: Elements,
    pub(super) groups: Vec<Group>,
    pub(super) writer: Option<String>,
    pub(super) metadata: Vec<(String, Bytes)>,
    /// For each leaf, the number of the order that its bounds follow. Old files have none.
    pub(super) orders: Vec<i64>,
}

#[derive(Debug)]
pub(super) struct Group {
    pub(super) rows: u64,
    pub(super) chunks: Vec<Chunk>,
}

/// One leaf column of one row group.
#[derive(Debug, Default)]
pub(super) struct Chunk {
    pub(super) range: Range<u64>,
    pub(super) codec: i32,
    /// A bit for each encoding's number.
    pub(super) encodings: u32,
    pub(super) values: u64,
    pub(super) uncompressed: u64,
    /// Left unparsed, since reading rows does not need them.
    pub(super) statistics: Bytes,
    pub(super) offset_index: Option<Range<u64>>,
    /// Why the pages cannot be read.
    pub(super) obstacle: Option<&'static str>,
}

impl Footer {
    /// Parses the footer that starts at byte `start` of the file.
    pub(super) fn parse(
        bytes: &Bytes,
        start: u64,
        file_size: u64,
        limits: &Limits,
    ) -> Result<Self> {
        let (mut elements, mut groups, mut writer, mut rows) = (None, None, None, 0);
        let (mut metadata, mut orders) = (Vec::new(), Vec::new());
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Thrift::new(bytes).fields(|thrift, id| {
            match id {
                2 => elements = Some(Elements::read(thrift, limits)?),
                3 => rows = thrift.size()?,
                4 => {
                    let groups = groups.insert(Vec::new());
                    thrift.items(|thrift| group(thrift, bytes).map(|group| groups.push(group)))?;
                }
                5 => thrift.items(|thrift| {
                    let (mut key, mut value) = (None, Bytes::new());
                    thrift.fields(|thrift, id| {
                        match id {
                            1 => key = Some(text(thrift.bytes()?)),
                            2 => value = bytes.slice_ref(thrift.bytes()?),
                            _ => {}
                        }
                        Ok(())
                    })?;
                    metadata.push((required(key, "key")?, value));
                    Ok(())
                })?,
                6 => writer = Some(text(thrift.bytes()?)),
                7 => thrift.items(|thrift| {
                    thrift.fields(|_, order| {
                        orders.push(order);
                        Ok(())
                    })
                })?,
                _ => {}
            }
            Ok(())
        })?;
        let (elements, groups) = (
            required(elements, "schema")?,
            required(groups, "row_groups")?,
        );
        let leaves = elements.descriptor.num_columns();
        if let Some(group) = groups.iter().find(|group| group.chunks.len() != leaves) {
            return Err(error!(
                Corrupt,
                "a row group has {} columns and the schema {leaves}",
                group.chunks.len()
            ));
        }
        // Some writers leave the file's own count at zero.
        let total = groups
            .iter()
            .try_fold(0_i64, |sum, group| sum.checked_add_unsigned(group.rows));
        if total.is_none_or(|total| (total as u64) < rows) {
            return Err(error!(
                Corrupt,
                "the row groups do not add up to the file's {rows} rows"
            ));
        }
        Ok(Self {
            file_size,
            start,
            elements,
            groups,
            writer,
            metadata,
            orders,
        })
    }

    /// Whether the sizes of column chunks leave out the dictionary page's header, as they do
    /// before parquet-mr 1.2.9.
    pub(super) fn has_short_sizes(&self) -> bool {
        self.is_from_java_before([1, 2, 9])
    }

    /// Whether parquet-mr wrote it, in an earlier version or one that it does not name.
    pub(super) fn is_from_java_before(&self, version: [u64; 3]) -> bool {
        let Some(rest) = self
            .writer
            .as_deref()
            .and_then(|writer| writer.strip_prefix("parquet-mr"))
        else {
            return false;
        };
        let numbers = rest
            .strip_prefix(" version ")
            .unwrap_or_default()
            .split(|letter: char| !letter.is_ascii_digit())
            .filter_map(|it| it.parse::<u64>().ok());
        numbers.take(3).lt(version)
    }
}

impl Group {
    /// From the start of its first chunk to the end of its last.
    pub(super) fn range(&self) -> Range<u64> {
        let ranges = || self.chunks.iter().map(|chunk| &chunk.range);
        ranges().map(|it| it.start).min().unwrap_or(0)..ranges().map(|it| it.end).max().unwrap_or(0)
    }
}

impl Chunk {
    pub(super) fn bytes(&self) -> u64 {
        self.range.end - self.range.start
    }
}

fn group(thrift: &mut Thrift, footer: &Bytes) -> Result<Group> {
    let (mut rows, mut chunks) = (None, Vec::new());
    thrift.fields(|thrift, id| {
        match id {
            1 => thrift.items(|thrift| chunk(thrift, footer).map(|chunk| chunks.push(chunk)))?,
            3 => rows = Some(thrift.size()?),
            _ => {}
        }
        Ok(())
    })?;
    Ok(Group {
        rows: required(rows, "num_rows")?,
        chunks,
    })
}

fn chunk(thrift: &mut Thrift, footer: &Bytes) -> Result<Chunk> {
    let (mut chunk, mut obstacle, mut index_start, mut index_len) = (None, None, 0, 0);
    thrift.fields(|thrift, id| {
        match id {
            1 if !thrift.bytes()?.is_empty() => {
                obstacle = Some("its pages are in another file; read the data files instead of this summary of them");
            }
            3 => chunk = Some(chunk_metadata(thrift, footer)?),
            4 => index_start = thrift.size()?,
            5 => index_len = thrift.count()? as u64,
            8 => obstacle = Some("the column is encrypted, and tailrace does not decrypt Parquet"),
            _ => {}
        }
        Ok(())
    })?;
    let offset_index =
        (index_start > 0 && index_len > 0).then(|| index_start..index_start + index_len);
    Ok(Chunk {
        offset_index,
        obstacle,
        ..required(chunk, "meta_data")?
    })
}

fn chunk_metadata(thrift: &mut Thrift, footer: &Bytes) -> Result<Chunk> {
    let mut chunk = Chunk::default();
    let (mut codec, mut values, mut size, mut data, mut dictionary) = (None, None, None, None, 0);
    thrift.fields(|thrift, id| {
        match id {
            2 => thrift.items(|thrift| {
                chunk.encodings |= 1_u32.checked_shl(thrift.i32()? as u32).unwrap_or(0);
                Ok(())
            })?,
            4 => codec = Some(thrift.i32()?),
            5 => values = Some(thrift.size()?),
            6 => chunk.uncompressed = thrift.size()?,
            7 => size = Some(thrift.size()?),
            9 => data = Some(thrift.size()?),
            11 => dictionary = thrift.int()?.max(0) as u64,
            12 => chunk.statistics = footer.slice_ref(thrift.raw()?),
            _ => {}
        }
        Ok(())
    })?;
    // Writers put zero for a page that is not there.
    let starts = [required(data, "data_page_offset")?, dictionary];
    let start = starts
        .into_iter()
        .filter(|start| *start > 0)
        .min()
        .unwrap_or(0);
    let range = start..start + required(size, "total_compressed_size")?;
    Ok(Chunk {
        range,
        codec: required(codec, "codec")?,
        values: required(values, "num_values")?,
        ..chunk
    })
}
