//! What reading and writing share of the container format: its marks and its codecs.

use crate::compress::{Codec, Method};
use crate::error::{Result, error};
use crate::settings::limits::Limits;

pub(super) const MAGIC: &[u8] = b"Obj\x01";
pub(super) const SCHEMA_KEY: &str = "avro.schema";
pub(super) const CODEC_KEY: &str = "avro.codec";
pub(super) const MARKER_BYTES: usize = 16;

/// The bytes that end the header and each block.
pub(super) type Marker = [u8; MARKER_BYTES];

#[derive(Clone, Copy)]
pub(super) struct BlockCodec {
    /// Its name in a header.
    pub(super) name: &'static str,
    pub(super) codec: Codec,
    method: Option<Method>,
}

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
    pub(super) fn named(name: &[u8]) -> Result<Self> {
        let name = String::from_utf8_lossy(name);
        let codec = match name.is_empty() {
            true => Some(Codec::None),
            false => name.parse().ok(),
        };
        codec.and_then(Self::of).ok_or_else(|| {
            error!(
                Unsupported,
                "Avro has no codec `{name}`, only {}",
                CODECS.map(|it| it.name).join(", ")
            )
        })
    }

    pub(super) fn new(codec: Codec) -> Result<Self> {
        Self::of(codec).ok_or_else(|| {
            let known = CODECS.map(|it| it.codec.to_string()).join(", ");
            error!(Usage, "Avro has no codec `{codec}`, only {known}")
        })
    }

    fn of(codec: Codec) -> Option<Self> {
        CODECS.into_iter().find(|it| it.codec == codec)
    }

    pub(super) fn available(self) -> Result<()> {
        self.method.map_or(Ok(()), Method::available)
    }

    pub(super) fn is_none(self) -> bool {
        self.method.is_none()
    }

    /// The stored form of `plain`, which may be put in `scratch`.
    pub(super) fn compress<'a>(
        self,
        level: Option<i32>,
        plain: &'a [u8],
        scratch: &'a mut Vec<u8>,
    ) -> Result<&'a [u8]> {
        let Some(method) = self.method else {
            return Ok(plain);
        };
        scratch.clear();
        method.compress(level, plain, scratch)?;
        if self.codec == Codec::Snappy {
            scratch.extend(crc32fast::hash(plain).to_be_bytes());
        }
        Ok(scratch)
    }

    /// Replaces `plain` with a block's records, unless there is no codec and `stored` holds them.
    pub(super) fn decompress(
        self,
        stored: &[u8],
        limits: &Limits,
        plain: &mut Vec<u8>,
    ) -> Result<()> {
        plain.clear();
        let Some(method) = self.method.filter(|_| !stored.is_empty()) else {
            return Ok(());
        };
        if self.codec != Codec::Snappy {
            return method.decompress(stored, limits, plain);
        }
        let (stored, sum) = stored
            .split_last_chunk()
            .ok_or_else(|| error!(Corrupt, "a block has no checksum"))?;
        method.decompress(stored, limits, plain)?;
        if crc32fast::hash(plain) != u32::from_be_bytes(*sum) {
            return Err(error!(
                Corrupt,
                "a block's CRC-32 checksum does not match its bytes"
            ));
        }
        Ok(())
    }

    /// About how many bytes `stored` decompresses to.
    pub(super) fn guess_plain_bytes(self, stored: &[u8]) -> usize {
        match self.codec {
            Codec::None => stored.len(),
            Codec::Snappy => crate::compress::snappy_len(stored)
                .unwrap_or(0)
                .min(stored.len().saturating_mul(32)),
            _ => stored.len().saturating_mul(4),
        }
    }
}
