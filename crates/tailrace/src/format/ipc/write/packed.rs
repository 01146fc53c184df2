//! A batch or dictionary as it will be stored, short of its framing.

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::CompressionType;

use super::flatten::{Flat, count_dictionaries};
use crate::codec::workers::Workers;
use crate::compress::{Codec, Compression, Method};
use crate::error::{Result, error};
use crate::format::ipc::{JOB_BYTES, STORED_RAW, map_if_large};

/// A buffer this short cannot shrink by more than a frame adds.
const MIN_TO_COMPRESS: usize = 32;
/// Twice as far as LZ4 looks back.
const SAMPLE_BYTES: usize = 128 << 10;
const SAMPLE_STEP: usize = 2 << 20;

#[derive(Clone, Copy)]
pub(super) struct Compressor {
    pub(super) kind: CompressionType,
    method: Method,
    level: Option<i32>,
}

impl Compressor {
    pub(super) fn new(compression: Compression) -> Result<Option<Self>> {
        let (kind, method) = match compression.codec() {
            Codec::None => return Ok(None),
            Codec::Lz4 => (CompressionType::LZ4_FRAME, Method::Lz4Frame),
            Codec::Zstd => (CompressionType::ZSTD, Method::Zstd),
            other => {
                return Err(error!(
                    Usage,
                    "Arrow IPC takes the codecs none, lz4 and zstd, not {other}"
                ));
            }
        };
        Ok(Some(Self {
            kind,
            method,
            level: compression.level(),
        }))
    }

    /// The length to store before a buffer, and the bytes to store after that.
    fn compress(self, buffer: Option<Buffer>) -> Result<(i64, Option<Buffer>)> {
        if let Some(plain) = &buffer
            && self.may_shrink(plain)?
            && let Some(mut compressed) = self.shrunk(plain)?
        {
            compressed.shrink_to_fit();
            return Ok((plain.len() as i64, Some(Buffer::from_vec(compressed))));
        }
        Ok((STORED_RAW, buffer))
    }

    /// `plain` compressed, unless that saves too little to pay for decompressing it.
    fn shrunk(self, plain: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut compressed = Vec::new();
        self.method.compress(self.level, plain, &mut compressed)?;
        Ok((compressed.len() < plain.len() - plain.len() / 64).then_some(compressed))
    }

    /// LZ4 sees no further than a sample does, so samples tell whether a large buffer is worth a try.
    fn may_shrink(self, plain: &[u8]) -> Result<bool> {
        if self.kind != CompressionType::LZ4_FRAME || plain.len() < 4 * SAMPLE_STEP {
            return Ok(plain.len() >= MIN_TO_COMPRESS);
        }
        for part in plain.chunks(SAMPLE_STEP) {
            if self
                .shrunk(&part[..part.len().min(SAMPLE_BYTES)])?
                .is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub(super) struct Packed {
    pub(super) rows: usize,
    /// With its buffers compressed, if there is a compressor.
    pub(super) flat: Flat,
    pub(super) compressor: Option<Compressor>,
    /// If there is a compressor, the length to store before each buffer.
    pub(super) lengths: Vec<i64>,
}

impl Packed {
    pub(super) fn new(
        rows: usize,
        mut flat: Flat,
        compressor: Option<Compressor>,
        workers: &dyn Workers,
    ) -> Result<Self> {
        let mut lengths = Vec::new();
        if let Some(compressor) = compressor {
            let (bytes, plain) = (flat.bytes(), std::mem::take(&mut flat.buffers));
            let stored = map_if_large(bytes, workers, plain, |buffer| compressor.compress(buffer))?;
            (lengths, flat.buffers) = stored.into_iter().unzip();
        }
        Ok(Self {
            rows,
            flat,
            compressor,
            lengths,
        })
    }

    pub(super) fn batch(
        batch: &RecordBatch,
        compressor: Option<Compressor>,
        workers: &dyn Workers,
    ) -> Result<Self> {
        let (rows, columns) = (batch.num_rows(), batch.columns());
        let mut flat = Flat::new(columns.len(), 0);
        // Only views, and offsets that must move, cost time for each row.
        if rows < JOB_BYTES {
            columns
                .iter()
                .try_for_each(|column| flat.add(column, 0..rows))?;
        } else {
            let mut next_id = 0;
            let numbered = columns.iter().map(|column| {
                let after = next_id + count_dictionaries(column.data_type());
                (column, std::mem::replace(&mut next_id, after))
            });
            let parts = workers.map(numbered.collect::<Vec<_>>(), |(column, id)| {
                Flat::of(column, 0..rows, id)
            })?;
            parts.into_iter().for_each(|part| flat.append(part));
        }
        Self::new(rows, flat, compressor, workers)
    }

    /// Puts `buffer` in the place of another.
    pub(super) fn replace(&mut self, index: usize, buffer: Buffer) -> Result<()> {
        let mut stored = Some(buffer).filter(|buffer| !buffer.is_empty());
        if let Some(compressor) = self.compressor {
            (self.lengths[index], stored) = compressor.compress(stored)?;
        }
        self.flat.buffers[index] = stored;
        Ok(())
    }
}
