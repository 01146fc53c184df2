//! Reads a file header as its bytes arrive (Avro specification, "Object Container Files").

use std::sync::Arc;

use bytes::Bytes;

use crate::codec::input::{Flow, Input};
use crate::codec::last_parsed::LastParsed;
use crate::error::{Error, ErrorKind, Result, error};
use crate::format::avro::container::{
    BlockCodec, CODEC_KEY, MAGIC, MARKER_BYTES, SCHEMA_KEY, SyncMarker,
};
use crate::format::avro::schema::Schema;
use crate::kernel::varint::{self, Portable};
use crate::settings::limits::{Limit, Limits};

/// Why a value cannot be read from the input yet, or at all.
pub(super) enum ReadStop {
    /// The input must first hold this many bytes.
    Need(usize),
    Failed(Error),
}

impl From<Error> for ReadStop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Fails unless `input` holds `bytes` bytes. `what` names them in the error.
pub(super) fn require(input: &Input, bytes: usize, what: &str) -> Result<(), ReadStop> {
    if input.len() >= bytes {
        return Ok(());
    }
    let size = if input.flow == Flow::Ended {
        Some(input.end())
    } else {
        input.size
    };
    match size.filter(|size| input.position().saturating_add(bytes as u64) > *size) {
        Some(size) => Err(error!(Truncated, "the input ends at byte {size}, inside {what}").into()),
        None => Err(ReadStop::Need(bytes)),
    }
}

/// Reads the long at offset `at` without consuming input, and advances `at` past it.
pub(super) fn peek_long(input: &mut Input, at: &mut usize, what: &str) -> Result<i64, ReadStop> {
    require(input, at.saturating_add(1), what)?;
    let held = &input.peek(*at + varint::LONGEST)[*at..];
    if let Some((value, rest)) = varint::read(Portable, held) {
        *at += held.len() - rest.len();
        return Ok(varint::unzigzag(value));
    }
    if held.len() < varint::LONGEST {
        require(input, input.len() + 1, what)?;
    }
    Err(error!(Corrupt, "a number in {what} has more than 64 bits").into())
}

pub(super) struct FileHeader {
    pub(super) metadata: Vec<(String, Bytes)>,
    pub(super) marker: SyncMarker,
    pub(super) codec: BlockCodec,
    pub(super) schema: Arc<Schema>,
}

#[derive(Default)]
pub(super) struct HeaderReader {
    metadata: Vec<(String, Bytes)>,
    /// The entries left in the current block of the metadata map.
    entries_left: u64,
}

static LAST_SCHEMA: LastParsed<Arc<Schema>> = LastParsed::new();

const WHAT: &str = "the Avro header";

/// The estimated memory of an entry, without its text.
const ENTRY_BYTES: u64 = 128;

impl HeaderReader {
    pub(super) fn read(
        &mut self,
        input: &mut Input,
        limits: &Limits,
    ) -> Result<FileHeader, ReadStop> {
        if input.position() == 0 {
            require(input, MAGIC.len(), WHAT)?;
            check_magic(&input.take(MAGIC.len()))?;
        }
        loop {
            while self.entries_left > 0 {
                self.entry(input, limits)?;
                self.entries_left -= 1;
            }
            let mut at = 0;
            let count = peek_long(input, &mut at, WHAT)?;
            if count == 0 {
                require(input, at + MARKER_BYTES, WHAT)?;
                let mut marker = SyncMarker::default();
                marker.copy_from_slice(&input.take(at + MARKER_BYTES)[at..]);
                return Ok(self.interpret(marker, limits)?);
            }
            // A negative count is followed by the block's size (Avro specification, "Maps").
            if count < 0 {
                peek_long(input, &mut at, WHAT)?;
            }
            input.skip(at);
            self.entries_left = count.unsigned_abs();
        }
    }

    fn entry(&mut self, input: &mut Input, limits: &Limits) -> Result<(), ReadStop> {
        let before = input.position() + ENTRY_BYTES * self.metadata.len() as u64;
        let mut at = 0;
        let mut part = || {
            let len = peek_long(input, &mut at, WHAT)?;
            let len =
                u64::try_from(len).map_err(|_| error!(Corrupt, "{WHAT} has a negative length"))?;
            limits.check(Limit::MetadataSize, before + at as u64 + len)?;
            at += len as usize;
            Ok::<_, ReadStop>(at - len as usize..at)
        };
        let key = part()?;
        let value = part()?;
        require(input, at, WHAT)?;
        let entry = input.take(at);
        // The value is copied so that it does not keep a large buffer of input alive.
        self.metadata.push((
            String::from_utf8_lossy(&entry[key]).into_owned(),
            Bytes::copy_from_slice(&entry[value]),
        ));
        Ok(())
    }

    fn interpret(&mut self, marker: SyncMarker, limits: &Limits) -> Result<FileHeader> {
        let metadata = std::mem::take(&mut self.metadata);
        let find = |key| {
            metadata
                .iter()
                .rfind(|(name, _)| name == key)
                .map(|(_, value)| &value[..])
        };
        let codec = BlockCodec::named(find(CODEC_KEY).unwrap_or_default())?;
        let text = find(SCHEMA_KEY).ok_or_else(|| error!(Corrupt, "{WHAT} has no schema"))?;
        let text = str::from_utf8(text)
            .map_err(|cause| error!(Corrupt, "the Avro schema is not UTF-8: {cause}"))?;
        let parse = || Schema::parse(text, limits, ErrorKind::Corrupt).map(Arc::new);
        let schema = LAST_SCHEMA.get_or_parse(text.as_bytes(), limits, parse)?;
        Ok(FileHeader {
            metadata,
            marker,
            codec,
            schema,
        })
    }
}

fn check_magic(magic: &[u8]) -> Result<()> {
    match magic {
        MAGIC => Ok(()),
        b"Obj\0" => Err(error!(
            Unsupported,
            "this is the container format of Avro 1.2 and older, which 1.3 replaced in 2010"
        )),
        [b'O', b'b', b'j', version] => Err(error!(
            Unsupported,
            "this Avro container has version {version}, and only 1 is known"
        )),
        _ => Err(error!(
            Corrupt,
            "the input does not start as an Avro container does"
        )),
    }
}
