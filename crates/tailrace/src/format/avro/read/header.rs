//! Reads a container's header as its bytes arrive.

use std::sync::Arc;

use bytes::Bytes;

use crate::codec::input::{Flow, Input};
use crate::error::{Error, ErrorKind, Result, error};
use crate::format::avro::container::{
    BlockCodec, CODEC_KEY, MAGIC, MARKER_BYTES, Marker, SCHEMA_KEY,
};
use crate::format::avro::schema::Schema;
use crate::kernel::varint::{self, Portable};
use crate::settings::limits::{Limit, Limits};

/// Why something cannot be taken from the input now.
pub(super) enum Halt {
    /// The input must first hold this many bytes.
    Need(usize),
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Fails unless `input` holds `bytes` bytes, which belong to `what`.
pub(super) fn require(input: &Input, bytes: usize, what: &str) -> Result<(), Halt> {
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
        None => Err(Halt::Need(bytes)),
    }
}

/// The long that starts `at` bytes into `input`. Moves `at` past it.
pub(super) fn peek_long(input: &mut Input, at: &mut usize, what: &str) -> Result<i64, Halt> {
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

pub(super) struct Header {
    pub(super) metadata: Vec<(String, Bytes)>,
    pub(super) marker: Marker,
    pub(super) codec: BlockCodec,
    pub(super) schema: Arc<Schema>,
}

#[derive(Default)]
pub(super) struct HeaderReader {
    metadata: Vec<(String, Bytes)>,
    /// In the block of the map that is being read.
    entries_left: u64,
}

const WHAT: &str = "the Avro header";

/// About the memory that an entry takes beside its text.
const ENTRY_BYTES: u64 = 128;

impl HeaderReader {
    pub(super) fn read(&mut self, input: &mut Input, limits: &Limits) -> Result<Header, Halt> {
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
                let mut marker = Marker::default();
                marker.copy_from_slice(&input.take(at + MARKER_BYTES)[at..]);
                return Ok(self.interpret(marker, limits)?);
            }
            if count < 0 {
                peek_long(input, &mut at, WHAT)?;
            }
            input.skip(at);
            self.entries_left = count.unsigned_abs();
        }
    }

    fn entry(&mut self, input: &mut Input, limits: &Limits) -> Result<(), Halt> {
        let before = input.position() + ENTRY_BYTES * self.metadata.len() as u64;
        let mut at = 0;
        let mut part = || {
            let len = peek_long(input, &mut at, WHAT)?;
            let len =
                u64::try_from(len).map_err(|_| error!(Corrupt, "{WHAT} has a negative length"))?;
            limits.check(Limit::MetadataSize, before + at as u64 + len)?;
            at += len as usize;
            Ok::<_, Halt>(at - len as usize..at)
        };
        let (key, value) = (part()?, part()?);
        require(input, at, WHAT)?;
        let entry = input.take(at);
        // The value is copied so that it does not keep a large buffer of input alive.
        self.metadata.push((
            String::from_utf8_lossy(&entry[key]).into_owned(),
            Bytes::copy_from_slice(&entry[value]),
        ));
        Ok(())
    }

    fn interpret(&mut self, marker: Marker, limits: &Limits) -> Result<Header> {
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
        let schema = Arc::new(Schema::parse(text, limits, ErrorKind::Corrupt)?);
        Ok(Header {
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
