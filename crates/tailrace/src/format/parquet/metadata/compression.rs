//! Maps Parquet's compression codecs to tailrace's (Compression.md).

use super::enums::CompressionCodec;
use crate::compress::{Codec, Method};
use crate::error::{Result, error};

/// Of two rows for one [`Codec`], the first is written. `LZ4`, in Hadoop's framing, is deprecated.
const CODECS: [(CompressionCodec, Codec, Option<Method>); 7] = [
    (CompressionCodec::UNCOMPRESSED, Codec::None, None),
    (
        CompressionCodec::SNAPPY,
        Codec::Snappy,
        Some(Method::Snappy),
    ),
    (CompressionCodec::GZIP, Codec::Gzip, Some(Method::Gzip)),
    (
        CompressionCodec::BROTLI,
        Codec::Brotli,
        Some(Method::Brotli),
    ),
    (CompressionCodec::ZSTD, Codec::Zstd, Some(Method::Zstd)),
    (
        CompressionCodec::LZ4_RAW,
        Codec::Lz4,
        Some(Method::Lz4Block),
    ),
    (CompressionCodec::LZ4, Codec::Lz4, Some(Method::Lz4Hadoop)),
];

impl CompressionCodec {
    /// The codec to write for the caller's choice.
    pub(crate) fn for_writing(codec: Codec) -> Result<Self> {
        let row = CODECS.iter().find(|row| row.1 == codec);
        row.map(|row| row.0).ok_or_else(|| {
            error!(
                Usage,
                "Parquet has no codec {codec}; use none, snappy, zstd, gzip, lz4 or brotli"
            )
        })
    }

    /// The codec as users name it, if it is supported.
    pub(crate) fn codec(self) -> Option<Codec> {
        CODECS.iter().find(|row| row.0 == self).map(|row| row.1)
    }

    /// How pages are compressed, if they are. It is an error if this build cannot do that.
    pub(crate) fn method(self) -> Result<Option<Method>> {
        match CODECS.iter().find(|row| row.0 == self) {
            Some((.., method)) => {
                method.map(Method::available).transpose()?;
                Ok(*method)
            }
            None if self == Self::LZO => Err(error!(
                Unsupported,
                "its pages are compressed with LZO, which is not supported"
            )),
            None => Err(error!(
                Unsupported,
                "its pages are compressed with the unknown codec {}", self.0
            )),
        }
    }
}
