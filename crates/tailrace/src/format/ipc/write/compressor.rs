//! Compresses a body one buffer at a time (`Message.fbs`, `BodyCompressionMethod`).

use arrow_buffer::Buffer;
use arrow_ipc::CompressionType;

use crate::compress::{Codec, Compression, Method};
use crate::error::{Result, error};
use crate::format::ipc::NOT_COMPRESSED;

/// A shorter buffer cannot save the bytes that a frame adds.
const MIN_TO_COMPRESS: usize = 32;
/// Twice the size of LZ4's window.
const SAMPLE_BYTES: usize = 128 << 10;
const SAMPLE_STEP: usize = 2 << 20;

#[derive(Clone, Copy)]
pub(super) struct BufferCompressor {
    pub(super) kind: CompressionType,
    method: Method,
    level: Option<i32>,
}

impl BufferCompressor {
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

    /// Returns a buffer's length prefix, and the bytes that follow the prefix.
    pub(super) fn compress(self, buffer: Option<Buffer>) -> Result<(i64, Option<Buffer>)> {
        if let Some(uncompressed) = &buffer
            && self.may_shrink(uncompressed)?
            && let Some(compressed) = self.compress_if_smaller(uncompressed)?
        {
            // Copied rather than shrunk, so that the next buffer reuses the large block while it is cached.
            let compressed = Buffer::from_slice_ref(compressed);
            return Ok((uncompressed.len() as i64, Some(compressed)));
        }
        Ok((NOT_COMPRESSED, buffer))
    }

    /// `uncompressed` compressed, unless that saves too little to pay for decompressing it.
    fn compress_if_smaller(self, uncompressed: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut compressed = Vec::new();
        self.method
            .compress(self.level, uncompressed, &mut compressed)?;
        Ok((compressed.len() < uncompressed.len() - uncompressed.len() / 64).then_some(compressed))
    }

    /// Whether compressing is worth a try. LZ4's window fits in a sample, so samples predict how a
    /// large buffer compresses.
    fn may_shrink(self, uncompressed: &[u8]) -> Result<bool> {
        if self.kind != CompressionType::LZ4_FRAME || uncompressed.len() < 4 * SAMPLE_STEP {
            return Ok(uncompressed.len() >= MIN_TO_COMPRESS);
        }
        for part in uncompressed.chunks(SAMPLE_STEP) {
            if self
                .compress_if_smaller(&part[..part.len().min(SAMPLE_BYTES)])?
                .is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
