//! Writes container files (Avro specification, "Object Container Files").

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;

use super::bind::Binder;
use super::group_size::GroupSizer;
use super::interpreter::RecordBuffer;
use crate::codec::encoder::{
    Cut, Encoder, FileEncoder, FileEncoders, Group, GroupEncoder, TORN_SIGNATURE,
};
use crate::codec::request::EncodeRequest;
use crate::codec::spool::Spool;
use crate::codec::workers::Workers;
use crate::compress::Codec;
use crate::error::{Result, error};
use crate::format::avro::AvroWriteOptions;
use crate::format::avro::binary::{put_bytes, put_long};
use crate::format::avro::container::{
    BlockCodec, CODEC_KEY, MAGIC, MARKER_BYTES, SCHEMA_KEY, SyncMarker,
};
use crate::format::avro::schema::is_reserved;
use crate::info::ColumnInfo;
use crate::kernel::varint;
use crate::schema::binary_metadata::to_bytes;

pub(crate) fn encoder(schema: &SchemaRef, options: &EncodeRequest) -> Result<Box<dyn Encoder>> {
    let avro_options = options.by_format.get::<AvroWriteOptions>();
    let compression = options.compression.unwrap_or(Codec::Snappy.into());
    let codec = BlockCodec::new(compression.codec())?;
    codec.available()?;
    let marker = avro_options
        .sync_marker
        .unwrap_or_else(|| fastrand::u128(..).to_le_bytes());
    let binder = Binder::new(schema, &avro_options)?;
    let settings = BlockSettings {
        binder,
        codec,
        level: compression.level(),
        marker,
        block_bytes: avro_options.block_size,
    };
    // Each group ends in a short block and has a fixed cost per column, so it is made large in
    // proportion to both.
    let for_columns = (schema.fields().len() << 12).clamp(2 << 20, 16 << 20);
    let group_bytes = for_columns
        .max(avro_options.block_size.saturating_mul(8))
        .min(options.max_group_bytes);
    let header = header(&settings, schema, &avro_options)?;
    Ok(Box::new(ContainerEncoder {
        settings: Arc::new(settings),
        header,
        sizer: GroupSizer::new(group_bytes),
    }))
}

/// What the groups of one writer share.
struct BlockSettings {
    binder: Binder,
    codec: BlockCodec,
    level: Option<i32>,
    marker: SyncMarker,
    block_bytes: usize,
}

fn header(
    settings: &BlockSettings,
    schema: &SchemaRef,
    options: &AvroWriteOptions,
) -> Result<Bytes> {
    if let Some((key, _)) = options.metadata.iter().find(|(key, _)| is_reserved(key)) {
        return Err(error!(
            Usage,
            "the metadata key `{key}` starts with `avro.`, which Avro keeps for itself"
        ));
    }
    let carried = schema
        .metadata
        .iter()
        .map(|(key, value)| to_bytes(key, value));
    let carried: Vec<_> = carried.filter(|(key, _)| !is_reserved(key)).collect();
    let mut entries: BTreeMap<&str, &[u8]> = carried
        .iter()
        .map(|(key, value)| (*key, &value[..]))
        .collect();
    entries.extend(
        options
            .metadata
            .iter()
            .map(|(key, value)| (key.as_str(), &value[..])),
    );
    entries.extend([
        (SCHEMA_KEY, settings.binder.schema.text.as_bytes()),
        (CODEC_KEY, settings.codec.name.as_bytes()),
    ]);
    let mut header = MAGIC.to_vec();
    put_long(entries.len() as i64, &mut header);
    for (key, value) in entries {
        put_bytes(key.as_bytes(), &mut header);
        put_bytes(value, &mut header);
    }
    header.push(0);
    header.extend(settings.marker);
    Ok(header.into())
}

struct ContainerEncoder {
    settings: Arc<BlockSettings>,
    header: Bytes,
    sizer: GroupSizer,
}

impl Encoder for ContainerEncoder {
    fn open_group(&mut self) -> Box<dyn GroupEncoder> {
        self.sizer.open_group();
        let settings = Arc::clone(&self.settings);
        Box::new(BlockEncoder {
            settings,
            records: RecordBuffer::default(),
            rows: 0,
            scratch: Vec::new(),
            blocks: Spool::default(),
        })
    }

    fn cut(&mut self, batch: &RecordBatch) -> Cut {
        self.sizer.cut(batch)
    }

    fn growth(&self) -> usize {
        self.sizer.growth
    }

    fn files(&self) -> FileEncoders {
        let header = self.header.clone();
        Box::new(move || {
            Box::new(ContainerWriter {
                header: header.clone(),
            })
        })
    }

    fn groups_are_invisible(&self) -> bool {
        false
    }
}

/// Encodes a run of blocks.
struct BlockEncoder {
    settings: Arc<BlockSettings>,
    /// The records of the open block.
    records: RecordBuffer,
    rows: usize,
    scratch: Vec<u8>,
    blocks: Spool,
}

impl BlockEncoder {
    fn end_block(&mut self) -> Result<()> {
        let stored = self.settings.codec.compress(
            self.settings.level,
            self.records.bytes(),
            &mut self.scratch,
        )?;
        // A block is its record count, its size, its data and the sync marker.
        let mut block = Vec::with_capacity(2 * varint::LONGEST + stored.len() + MARKER_BYTES);
        put_long(self.rows as i64, &mut block);
        put_bytes(stored, &mut block);
        block.extend(self.settings.marker);
        self.blocks.push(block);
        self.records.clear();
        self.rows = 0;
        Ok(())
    }
}

impl GroupEncoder for BlockEncoder {
    fn encode(&mut self, batches: &[RecordBatch], _: &dyn Workers) -> Result<()> {
        let settings = Arc::clone(&self.settings);
        for batch in batches {
            let ops = settings.binder.bind(batch)?;
            let mut row = 0;
            while row < batch.num_rows() {
                let next =
                    self.records
                        .append(&ops, row..batch.num_rows(), settings.block_bytes)?;
                self.rows += next - row;
                row = next;
                if self.records.bytes().len() >= settings.block_bytes {
                    self.end_block()?;
                }
            }
        }
        Ok(())
    }

    fn working_memory(&self) -> usize {
        self.records.memory() + self.scratch.capacity()
    }

    fn spools(&mut self) -> Vec<&mut Spool> {
        vec![&mut self.blocks]
    }

    fn finish(mut self: Box<Self>, _: &dyn Workers) -> Result<Group> {
        if self.rows > 0 {
            self.end_block()?;
        }
        Ok(Group {
            bytes: self.blocks.len(),
            memory: self.blocks.memory(),
            content: Box::new(self.blocks),
        })
    }
}

struct ContainerWriter {
    header: Bytes,
}

impl FileEncoder for ContainerWriter {
    fn start(&mut self, out: &mut Spool) -> Result<()> {
        out.push(self.header.clone());
        Ok(())
    }

    fn add(&mut self, group: Group, out: &mut Spool, _: &dyn Workers) -> Result<()> {
        out.append(group.into_content());
        Ok(())
    }

    fn ending_bytes(&self) -> u64 {
        0
    }

    fn finish(self: Box<Self>, _: &mut Spool, _: &dyn Workers) -> Result<Vec<ColumnInfo>> {
        Ok(Vec::new())
    }

    fn torn_ending(&self) -> Bytes {
        // A block that declares one record in 63 bytes, and has fewer.
        [&[2, 126], TORN_SIGNATURE].concat().into()
    }
}
