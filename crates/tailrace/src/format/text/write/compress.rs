//! Compresses text as a series of whole members, which read as one stream.

use crate::compress::{Codec, Compression, Method};
use crate::error::{Result, error};

#[derive(Clone, Copy)]
pub(super) struct Compressor {
    method: Method,
    level: Option<i32>,
}

impl Compressor {
    /// `None` for plain text.
    pub(super) fn new(compression: Option<Compression>) -> Result<Option<Self>> {
        let method = match compression.map_or(Codec::None, Compression::codec) {
            Codec::None => return Ok(None),
            Codec::Gzip => Method::Gzip,
            Codec::Zstd => Method::Zstd,
            Codec::Bzip2 => Method::Bzip2,
            Codec::Xz => Method::Xz,
            other => {
                return Err(error!(
                    Usage,
                    "text cannot be compressed with {other}; use gzip, zstd, bzip2 or xz"
                ));
            }
        };
        method.available()?;
        let level = compression.and_then(Compression::level);
        Ok(Some(Self { method, level }))
    }

    pub(super) fn member(self, text: &[u8]) -> Result<Vec<u8>> {
        let mut member = Vec::new();
        self.method.compress(self.level, text, &mut member)?;
        // The budget counts only its length.
        Ok(member.as_slice().to_vec())
    }

    /// The start of a member that stays valid, and incomplete, whatever 30 bytes follow. Some readers
    /// would take an invalid one for padding, and ignore it.
    pub(super) fn open_member(self) -> Vec<u8> {
        let checked = |part: &[u8]| [part, &crc32fast::hash(part).to_le_bytes()].concat();
        match self.method {
            // A header, and a stored block of 1,024 bytes (RFC 1952, 2.3; RFC 1951, 3.2.4).
            Method::Gzip => b"\x1f\x8b\x08\0\0\0\0\0\0\xff\0\0\x04\xff\xfb".to_vec(),
            // A header, and a raw block of 1,024 bytes (RFC 8878, 3.1.1).
            Method::Zstd => b"\x28\xb5\x2f\xfd\0\x38\0\x20\0".to_vec(),
            // A block up to its 32-byte map of the bytes in use.
            Method::Bzip2 => b"BZh91AY&SY\0\0\0\0\0\0\0\x7f\xff\x80".to_vec(),
            // The headers of a stream and of an LZMA2 block, and a stored chunk of 1,024 bytes.
            _ => [
                b"\xfd7zXZ\0",
                &checked(b"\0\0")[..],
                &checked(b"\x02\0\x21\x01\0\0\0\0"),
                b"\x01\x03\xff",
            ]
            .concat(),
        }
    }
}
