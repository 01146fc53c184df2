//! Encoded bytes that wait for their turn to be written.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::error::Result;

/// Somewhere outside memory that holds spilled bytes.
pub(crate) trait Spill: Send + Sync {
    /// Stores `chunks` end to end and says where.
    fn store(&self, chunks: &[Bytes]) -> Result<Range<u64>>;

    fn load(&self, range: Range<u64>) -> Result<Bytes>;
}

/// Makes a new, empty [`Spill`] at each call.
pub(crate) trait Spills: std::fmt::Debug + Send + Sync {
    fn create(&self) -> Result<Arc<dyn Spill>>;
}

pub(crate) enum Piece {
    Held(Bytes),
    Spilled(Arc<dyn Spill>, Range<u64>),
}

/// A run of bytes, kept as the pieces in which they came. The budget counts a piece's length, so
/// push no buffer with much spare capacity.
#[derive(Default)]
pub(crate) struct Spool {
    pieces: Vec<Piece>,
    len: u64,
    memory: usize,
}

impl Spool {
    pub(crate) fn spilled(spill: Arc<dyn Spill>, range: Range<u64>) -> Self {
        Self {
            len: range.end - range.start,
            pieces: vec![Piece::Spilled(spill, range)],
            memory: 0,
        }
    }

    pub(crate) fn push(&mut self, bytes: impl Into<Bytes>) {
        let bytes = bytes.into();
        if !bytes.is_empty() {
            self.len += bytes.len() as u64;
            self.memory += bytes.len();
            self.pieces.push(Piece::Held(bytes));
        }
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.len += other.len;
        self.memory += other.memory;
        self.pieces.extend(other.pieces);
    }

    /// The number of bytes, spilled or not.
    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    /// The number of bytes in memory.
    pub(crate) fn memory(&self) -> usize {
        self.memory
    }

    /// Moves every byte in memory to `spill`.
    pub(crate) fn spill(&mut self, spill: &Arc<dyn Spill>) -> Result<()> {
        let mut held = Vec::new();
        for piece in std::mem::take(&mut self.pieces) {
            match piece {
                Piece::Held(bytes) => held.push(bytes),
                spilled => {
                    self.store(&mut held, spill)?;
                    self.pieces.push(spilled);
                }
            }
        }
        self.memory = 0;
        self.store(&mut held, spill)
    }

    fn store(&mut self, held: &mut Vec<Bytes>, spill: &Arc<dyn Spill>) -> Result<()> {
        if !held.is_empty() {
            let range = spill.store(&std::mem::take(held))?;
            self.pieces.push(Piece::Spilled(Arc::clone(spill), range));
        }
        Ok(())
    }

    /// A function that gives any range of the bytes, spilled or not.
    #[cfg(feature = "parquet")]
    pub(crate) fn reader(&self) -> impl Fn(Range<u64>) -> Result<Vec<u8>> {
        let mut starts = vec![0];
        for piece in &self.pieces {
            let len = match piece {
                Piece::Held(bytes) => bytes.len() as u64,
                Piece::Spilled(_, range) => range.end - range.start,
            };
            starts.push(starts[starts.len() - 1] + len);
        }
        move |range| {
            let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
            let first = starts.partition_point(|start| *start <= range.start) - 1;
            for index in (first..self.pieces.len()).take_while(|index| starts[*index] < range.end) {
                let start = range.start.saturating_sub(starts[index]);
                let end = range.end.min(starts[index + 1]) - starts[index];
                match &self.pieces[index] {
                    Piece::Held(held) => bytes.extend(&held[start as usize..end as usize]),
                    Piece::Spilled(spill, at) => {
                        bytes.extend_from_slice(&spill.load(at.start + start..at.start + end)?)
                    }
                }
            }
            Ok(bytes)
        }
    }

    pub(crate) fn into_pieces(self) -> Vec<Piece> {
        self.pieces
    }
}
