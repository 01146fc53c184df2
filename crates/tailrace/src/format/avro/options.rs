//! The options that only Avro has.

use bytes::Bytes;

use super::AvroSchema;
use crate::array::uuid::parse_uuid;
use crate::error::{Result, error};
use crate::settings::by_format::{Effect, FormatOptions, OwnOptions};
use crate::settings::size::parse_size;
use crate::settings::{Setting, parse_bool, parse_number};

/// How to read Avro, for [`ReadOptions::avro`](crate::ReadOptions::avro).
///
/// ```
/// use tailrace::{ReadOptions, avro::AvroReadOptions};
///
/// let wanted = r#"{"type": "record", "name": "Click", "fields": [{"name": "url", "type": "string"}]}"#;
/// let options = ReadOptions::new().avro(AvroReadOptions::new().reader_schema(wanted.parse()?));
/// # Ok::<_, tailrace::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct AvroReadOptions {
    pub(super) reader_schema: Option<AvroSchema>,
    pub(super) recursion_depth: Option<usize>,
}

impl OwnOptions for AvroReadOptions {
    const FORMAT: &'static str = "Avro";

    fn effect(&self) -> Effect {
        match self.reader_schema {
            Some(_) => Effect::Columns,
            None => Effect::Tuning,
        }
    }
}

impl AvroReadOptions {
    /// The defaults: the file's own schema, which must not refer to itself.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the rows in this schema, resolved from the writer's as the Avro specification says:
    /// `avro.reader-schema`.
    pub fn reader_schema(mut self, schema: AvroSchema) -> Self {
        self.reader_schema = Some(schema);
        self
    }

    /// Unrolls a record that refers to itself to this many levels, the outermost included:
    /// `avro.recursion-depth`. Data that nests deeper is an error.
    pub fn recursion_depth(mut self, levels: usize) -> Self {
        self.recursion_depth = Some(levels.max(1));
        self
    }
}

/// How to write Avro, for [`WriteOptions::avro`](crate::WriteOptions::avro).
///
/// ```
/// use tailrace::{WriteOptions, avro::AvroWriteOptions};
///
/// let avro = AvroWriteOptions::new().block_size(1 << 20).metadata("origin", "shop");
/// let options = WriteOptions::new().avro(avro);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct AvroWriteOptions {
    pub(super) schema: Option<AvroSchema>,
    pub(super) block_size: usize,
    pub(super) rewrite_names: bool,
    pub(super) metadata: Vec<(String, Bytes)>,
    pub(super) sync_marker: Option<[u8; 16]>,
}

impl Default for AvroWriteOptions {
    fn default() -> Self {
        Self {
            schema: None,
            block_size: 64_000,
            rewrite_names: false,
            metadata: Vec::new(),
            sync_marker: None,
        }
    }
}

impl OwnOptions for AvroWriteOptions {
    const FORMAT: &'static str = "Avro";
}

impl AvroWriteOptions {
    /// The defaults: a schema made from Arrow's, and blocks of 64 KB.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes with this schema: `avro.schema`. Columns find their fields by name or alias, and a
    /// field without a column takes its default. A value that would change is an error.
    pub fn schema(mut self, schema: AvroSchema) -> Self {
        self.schema = Some(schema);
        self
    }

    /// Ends a block once it has this many bytes before compression: `avro.block-size`, 64,000 unless
    /// set, and at most 1 GiB.
    pub fn block_size(mut self, bytes: usize) -> Self {
        self.block_size = bytes.clamp(1, 1 << 30);
        self
    }

    /// Writes a column name that Avro forbids with `_` for each forbidden character, instead of
    /// failing: `avro.rewrite-names`.
    pub fn rewrite_names(mut self, rewrite: bool) -> Self {
        self.rewrite_names = rewrite;
        self
    }

    /// Adds a pair to the file's header: `avro.metadata:KEY`. The key must not start with `avro.`.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<Bytes>) -> Self {
        self.metadata.push((key.into(), value.into()));
        self
    }

    /// Ends each block with this marker instead of a random one, so that the same rows give the
    /// same file: `avro.sync-marker`. Choose bytes that look random and that no value holds.
    pub fn sync_marker(mut self, marker: [u8; 16]) -> Self {
        self.sync_marker = Some(marker);
        self
    }
}

fn reading(
    options: &mut FormatOptions,
    change: impl FnOnce(AvroReadOptions) -> Result<AvroReadOptions>,
) -> Result<()> {
    options.update(change)
}

fn writing(
    options: &mut FormatOptions,
    change: impl FnOnce(AvroWriteOptions) -> Result<AvroWriteOptions>,
) -> Result<()> {
    options.update(change)
}

pub(super) const READ_SETTINGS: &[Setting<FormatOptions>] = &[
    Setting {
        key: "avro.reader-schema",
        help: "the JSON of the Avro schema to give the rows in",
        apply: |options, _, value| reading(options, |avro| Ok(avro.reader_schema(value.parse()?))),
    },
    Setting {
        key: "avro.recursion-depth",
        help: "levels to read of a record that refers to itself",
        apply: |options, _, value| {
            let levels: std::num::NonZeroUsize = parse_number(value)?;
            reading(options, |avro| Ok(avro.recursion_depth(levels.get())))
        },
    },
];

pub(super) const WRITE_SETTINGS: &[Setting<FormatOptions>] = &[
    Setting {
        key: "avro.schema",
        help: "the JSON of the Avro schema to write with",
        apply: |options, _, value| writing(options, |avro| Ok(avro.schema(value.parse()?))),
    },
    Setting {
        key: "avro.block-size",
        help: "size of a block before compression (64KB)",
        apply: |options, _, value| {
            writing(options, |avro| {
                Ok(avro.block_size(parse_size(value)? as usize))
            })
        },
    },
    Setting {
        key: "avro.rewrite-names",
        help: "write `_` for what Avro forbids in a column's name (false)",
        apply: |options, _, value| {
            writing(options, |avro| Ok(avro.rewrite_names(parse_bool(value)?)))
        },
    },
    Setting {
        key: "avro.metadata:KEY",
        help: "a value for the file's header",
        apply: |options, key, value| {
            writing(options, |avro| Ok(avro.metadata(key, value.to_owned())))
        },
    },
    Setting {
        key: "avro.sync-marker",
        help: "32 hexadecimal digits to end each block with (random)",
        apply: |options, _, value| {
            let marker = parse_uuid(value.trim().as_bytes());
            let marker =
                marker.ok_or_else(|| error!(Usage, "`{value}` is not 32 hexadecimal digits"))?;
            writing(options, |avro| Ok(avro.sync_marker(marker)))
        },
    },
];
