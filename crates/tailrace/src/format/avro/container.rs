//! The constants and codecs of a container file (Avro specification, "Object Container Files").

use crate::compress::{Codec, Method};
use crate::error::{Result, error};
use crate::settings::limits::Limits;

pub(super) const MAGIC: &[u8] = b"Obj\x01";
pub(super) const SCHEMA_KEY: &str = "avro.schema";
pub(super) const CODEC_KEY: &str = "avro.codec";
pub(super) const MARKER_BYTES: usize = 16;

/// The sync marker, which ends the header and each block.
pub(super) type SyncMarker = [u8; MARKER_BYTES];

#[derive(Clone, Copy)]
pub(super) struct BlockCodec {
    /// Its value for `avro.codec` in the header.
    pub(super) name: &'static str,
    pub(super) codec: Codec,
    method: Option<Method>,
}

/// Avro specification, "Required Codecs" and "Optional Codecs".
const CODECS: [BlockCodec; 6] = [
    BlockCodec {
        name: "null",
        codec: Codec::None,
        method: None,
    },
    BlockCodec {
        name: "deflate",
        codec: Codec::Gzip,
        method: Some(Method::Deflate),
    },
    BlockCodec {
        name: "snappy",
        codec: Codec::Snappy,
        method: Some(Method::Snappy),
    },
    BlockCodec {
        name: "zstandard",
        codec: Codec::Zstd,
        method: Some(Method::Zstd),
    },
    BlockCodec {
        name: "bzip2",
        codec: Codec::Bzip2,
        method: Some(Method::Bzip2),
    },
    BlockCodec {
        name: "xz",
        codec: Codec::Xz,
        method: Some(Method::Xz),
    },
];

impl BlockCodec {
    /// The codec that a header names. An absent name means `null`.
    pub(super) fn named(name: &[u8]) -> Result<Self> {
        let name = String::from_utf8_lossy(name);
        let codec = if name.is_empty() {
            Some(Codec::None)
        } else {
            name.parse().ok()
        };
        codec.and_then(Self::of).ok_or_else(|| {
            error!(
                Unsupported,
                "Avro has no codec `{name}`, only {}",
                CODECS.map(|known| known.name).join(", ")
            )
        })
    }

    pub(super) fn new(codec: Codec) -> Result<Self> {
        Self::of(codec).ok_or_else(|| {
            let known = CODECS.map(|known| known.codec.to_string()).join(", ");
            error!(Usage, "Avro has no codec `{codec}`, only {known}")
        })
    }

    fn of(codec: Codec) -> Option<Self> {
        CODECS.into_iter().find(|known| known.codec == codec)
    }

    pub(super) fn available(self) -> Result<()> {
        self.method.map_or(Ok(()), Method::available)
    }

    pub(super) fn is_none(self) -> bool {
        self.method.is_none()
    }

    /// Compresses a block into `scratch`. Without a codec it returns `uncompressed` itself.
    pub(super) fn compress<'a>(
        self,
        level: Option<i32>,
        uncompressed: &'a [u8],
        scratch: &'a mut Vec<u8>,
    ) -> Result<&'a [u8]> {
        let Some(method) = self.method else {
            return Ok(uncompressed);
        };
        scratch.clear();
        method.compress(level, uncompressed, scratch)?;
        // A Snappy block ends in the big-endian CRC-32 of its uncompressed bytes (Avro
        // specification, "Optional Codecs").
        if self.codec == Codec::Snappy {
            scratch.extend(crc32fast::hash(uncompressed).to_be_bytes());
        }
        Ok(scratch)
    }

    /// Decompresses a block into `uncompressed`. Without a codec it leaves that empty, and `stored`
    /// holds the records.
    pub(super) fn decompress(
        self,
        stored: &[u8],
        limits: &Limits,
        uncompressed: &mut Vec<u8>,
    ) -> Result<()> {
        uncompressed.clear();
        let Some(method) = self.method.filter(|_| !stored.is_empty()) else {
            return Ok(());
        };
        if self.codec != Codec::Snappy {
            return method.decompress(stored, limits, uncompressed);
        }
        let (stored, checksum) = stored
            .split_last_chunk()
            .ok_or_else(|| error!(Corrupt, "a block has no checksum"))?;
        method.decompress(stored, limits, uncompressed)?;
        if crc32fast::hash(uncompressed) != u32::from_be_bytes(*checksum) {
            return Err(error!(
                Corrupt,
                "a block's CRC-32 checksum does not match its bytes"
            ));
        }
        Ok(())
    }

    /// Estimates how many bytes `stored` decompresses to.
    pub(super) fn estimate_uncompressed_len(self, stored: &[u8]) -> usize {
        match self.codec {
            Codec::None => stored.len(),
            Codec::Snappy => crate::compress::snappy_len(stored)
                .unwrap_or(0)
                .min(stored.len().saturating_mul(32)),
            _ => stored.len().saturating_mul(4),
        }
    }
}
