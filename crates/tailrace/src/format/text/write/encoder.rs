//! The encoder of both text formats. A group is a run of whole lines, and one member if compressed.

use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Bytes;

use super::buffer::Text;
use super::compress::Compressor;
use super::rows::RowFormat;
use super::size::TextSize;
use crate::array::size::rows_bytes;
use crate::codec::encoder::{
    Cut, Encoder, FileEncoder, FileEncoders, Group, GroupEncoder, TORN_SIGNATURE,
};
use crate::codec::group_fill::GroupFill;
use crate::codec::request::EncodeRequest;
use crate::codec::spool::Spool;
use crate::codec::workers::Workers;
use crate::error::{Error, Result};
use crate::info::ColumnInfo;

/// Plain text is gathered in pieces of this size. A longer line is a piece of its own.
const PIECE_BYTES: usize = 128 << 10;

/// `header` starts each file. `unfinished` starts a line that cannot be read if it never ends.
pub(crate) fn encoder(
    format: RowFormat,
    header: &[u8],
    unfinished: &[u8],
    request: &EncodeRequest,
) -> Result<Box<dyn Encoder>> {
    let compressor = Compressor::new(request.compression)?;
    let fields = format.schema.fields();
    // A group has a fixed cost for each column.
    let group_bytes = (fields.len() << 13).clamp(2 << 20, 16 << 20);
    let open_member = compressor.map(Compressor::open_member).unwrap_or_default();
    let file = TextFile {
        header: match compressor {
            Some(compressor) if !header.is_empty() => compressor.member(header)?.into(),
            _ => Bytes::copy_from_slice(header),
        },
        torn_ending: [&open_member, unfinished, TORN_SIGNATURE].concat().into(),
        compressor,
        is_empty: header.is_empty(),
    };
    Ok(Box::new(TextEncoder {
        size: TextSize::new(fields, format.cells.is_none()),
        format: Arc::new(format),
        file,
        fill: GroupFill::new(group_bytes.min(request.max_group_bytes)),
        rows: 0,
        growth: 0,
    }))
}

struct TextEncoder {
    format: Arc<RowFormat>,
    file: TextFile,
    size: TextSize,
    fill: GroupFill,
    rows: u64,
    growth: usize,
}

impl Encoder for TextEncoder {
    fn open_group(&mut self) -> Box<dyn GroupEncoder> {
        self.fill.open_group();
        Box::new(LineEncoder {
            format: Arc::clone(&self.format),
            compressor: self.file.compressor,
            rows_before: self.rows,
            open: Vec::new(),
            lines: Lines::default(),
        })
    }

    fn cut(&mut self, batch: &RecordBatch) -> Cut {
        let rows = self.fill.fitting(batch, |rows| self.size.of(batch, rows));
        let bytes = self.size.of(batch, 0..rows).min(usize::MAX >> 2);
        self.growth = bytes.saturating_sub(rows_bytes(batch, 0..rows));
        self.rows += rows as u64;
        self.fill.take(batch, rows, bytes)
    }

    fn growth(&self) -> usize {
        self.growth
    }

    fn max_batch_rows(&self) -> usize {
        1 << 16
    }

    fn files(&self) -> FileEncoders {
        let file = self.file.clone();
        Box::new(move || Box::new(file.clone()))
    }

    fn groups_are_invisible(&self) -> bool {
        self.file.compressor.is_none()
    }
}

/// What a group holds.
#[derive(Default)]
struct Lines {
    text: Spool,
    /// It is raised when the group's turn comes, so that the output's first fault is the one reported.
    fault: Option<Error>,
}

struct LineEncoder {
    format: Arc<RowFormat>,
    compressor: Option<Compressor>,
    rows_before: u64,
    /// The piece that is being filled, or all the text if it is to be compressed.
    open: Vec<u8>,
    lines: Lines,
}

impl LineEncoder {
    fn add(&mut self, line: &mut Text) {
        if self.compressor.is_none() && line.len() > self.open.capacity() - self.open.len() {
            let full = std::mem::take(&mut self.open);
            self.push_piece(full);
            if line.len() >= PIECE_BYTES {
                return self.push_piece(std::mem::take(line).into_vec());
            }
            self.open.reserve_exact(PIECE_BYTES);
        }
        self.open.extend_from_slice(line.as_bytes());
    }

    fn push_piece(&mut self, mut piece: Vec<u8>) {
        // The budget counts only its length.
        if piece.capacity() - piece.len() > piece.len() / 8 {
            piece.shrink_to_fit();
        }
        self.lines.text.push(piece);
    }
}

impl GroupEncoder for LineEncoder {
    fn encode(&mut self, batches: &[RecordBatch], _: &dyn Workers) -> Result<()> {
        let format = Arc::clone(&self.format);
        for batch in batches {
            if self.lines.fault.is_none() {
                let written = format.write(batch, self.rows_before, &mut |lines| {
                    lines.iter_mut().for_each(|line| self.add(line));
                    Ok(())
                });
                self.lines.fault = written.err();
                self.rows_before += batch.num_rows() as u64;
            }
        }
        Ok(())
    }

    fn working_memory(&self) -> usize {
        self.open.capacity()
    }

    fn spools(&mut self) -> Vec<&mut Spool> {
        vec![&mut self.lines.text]
    }

    fn finish(mut self: Box<Self>, _: &dyn Workers) -> Result<Group> {
        let rest = std::mem::take(&mut self.open);
        match self.compressor {
            Some(compressor) if !rest.is_empty() => self.lines.text.push(compressor.member(&rest)?),
            _ => self.push_piece(rest),
        }
        Ok(Group {
            bytes: self.lines.text.len(),
            memory: self.lines.text.memory(),
            content: Box::new(self.lines),
        })
    }
}

#[derive(Clone)]
struct TextFile {
    header: Bytes,
    torn_ending: Bytes,
    compressor: Option<Compressor>,
    is_empty: bool,
}

impl FileEncoder for TextFile {
    fn start(&mut self, out: &mut Spool) -> Result<()> {
        out.push(self.header.clone());
        Ok(())
    }

    fn add(&mut self, group: Group, out: &mut Spool, _: &dyn Workers) -> Result<()> {
        let Lines { text, fault } = group.into_content();
        fault.map_or(Ok(()), Err)?;
        self.is_empty &= text.len() == 0;
        out.append(text);
        Ok(())
    }

    fn ending_bytes(&self) -> u64 {
        0
    }

    fn finish(self: Box<Self>, out: &mut Spool, _: &dyn Workers) -> Result<Vec<ColumnInfo>> {
        // A compressed file needs at least one member.
        if let Some(compressor) = self.compressor.filter(|_| self.is_empty) {
            out.push(compressor.member(&[])?);
        }
        Ok(Vec::new())
    }

    fn torn_ending(&self) -> Bytes {
        self.torn_ending.clone()
    }
}
