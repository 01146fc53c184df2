//! Frames messages (Columnar Format, "Encapsulated message format"). Large buffers are passed on
//! without a copy, and small ones are coalesced.

use arrow_ipc::convert::IpcSchemaEncoder;
use arrow_ipc::writer::DictionaryTracker;
use arrow_ipc::{
    Block, BodyCompression, BodyCompressionArgs, BodyCompressionMethod, DictionaryBatch,
    DictionaryBatchArgs, Message, MessageArgs, MessageHeader, MetadataVersion, RecordBatch,
    RecordBatchArgs,
};
use arrow_schema::Schema;
use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset};

use super::batch::EncodedBatch;
use crate::codec::spool::Spool;
use crate::format::ipc::CONTINUATION;
use crate::schema::flatbuffer::{Root, SchemaBuffer};

/// Every body and buffer starts at a multiple of this. The format asks for 8; with 16, a reader
/// need not copy 128-bit decimals to align them.
pub(super) const ALIGNMENT: usize = 16;
/// A buffer of at least this size is passed on without a copy.
const MIN_ZERO_COPY_BYTES: usize = 8 << 10;
const PREFIX_LEN: usize = 8;

#[derive(Default)]
pub(super) struct MessageWriter {
    builder: FlatBufferBuilder<'static>,
    /// Scratch space for the buffer positions of one message.
    buffer_positions: Vec<arrow_ipc::Buffer>,
    /// Coalesced bytes, which follow `pieces`.
    coalesced: Vec<u8>,
    pieces: Spool,
    /// The offset in the file of the next byte.
    position: u64,
}

pub(super) fn build_schema<'a>(
    builder: &mut FlatBufferBuilder<'a>,
    schema: &Schema,
) -> WIPOffset<arrow_ipc::Schema<'a>> {
    let mut ids = DictionaryTracker::new(false);
    IpcSchemaEncoder::new()
        .with_dictionary_tracker(&mut ids)
        .schema_to_fb_offset(builder, schema)
}

/// A schema message or footer, with the metadata that is not UTF-8 as it was read.
pub(super) fn with_binary_metadata(bytes: &[u8], root: Root) -> Vec<u8> {
    let edited = SchemaBuffer::new(bytes, root).and_then(SchemaBuffer::unescape_metadata);
    let mut bytes = edited.map_or_else(|| bytes.to_vec(), |edited| edited.bytes);
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

impl MessageWriter {
    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.coalesced.extend_from_slice(bytes);
        self.position += bytes.len() as u64;
    }

    fn pad(&mut self) {
        self.bytes(&[0; ALIGNMENT][..self.position.wrapping_neg() as usize % ALIGNMENT]);
    }

    fn flush_coalesced(&mut self) {
        self.pieces.push(self.coalesced.to_vec());
        self.coalesced.clear();
    }

    /// Moves everything framed so far to `out`.
    pub(super) fn drain(&mut self, out: &mut Spool) {
        self.flush_coalesced();
        out.append(std::mem::take(&mut self.pieces));
    }

    /// Writes the end-of-stream marker (Columnar Format, "IPC Streaming Format").
    pub(super) fn end_marker(&mut self) {
        self.bytes(&CONTINUATION);
        self.bytes(&[0; 4]);
    }

    pub(super) fn schema(&mut self, schema: &Schema) {
        let header = build_schema(&mut self.builder, schema);
        self.metadata(MessageHeader::Schema, header.as_union_value(), 0);
    }

    pub(super) fn batch(&mut self, encoded: EncodedBatch) -> Block {
        let (header, body_len) = self.build_batch(&encoded);
        let block = self.metadata(
            MessageHeader::RecordBatch,
            header.as_union_value(),
            body_len,
        );
        self.body(encoded);
        block
    }

    pub(super) fn dictionary(&mut self, id: usize, is_delta: bool, encoded: EncodedBatch) -> Block {
        let (data, body_len) = self.build_batch(&encoded);
        let args = DictionaryBatchArgs {
            id: id as i64,
            data: Some(data),
            isDelta: is_delta,
        };
        let header = DictionaryBatch::create(&mut self.builder, &args);
        let block = self.metadata(
            MessageHeader::DictionaryBatch,
            header.as_union_value(),
            body_len,
        );
        self.body(encoded);
        block
    }

    fn build_batch(&mut self, encoded: &EncodedBatch) -> (WIPOffset<RecordBatch<'static>>, usize) {
        let EncodedBatch {
            rows,
            flattened,
            compressor,
            ..
        } = encoded;
        let prefix_len = if compressor.is_some() {
            size_of::<i64>()
        } else {
            0
        };
        let mut body_len = 0;
        self.buffer_positions.clear();
        let lengths = flattened
            .buffers
            .iter()
            .map(|it| it.as_ref().map_or(0, |it| prefix_len + it.len()));
        for len in lengths.chain(encoded.last_buffer.iter().map(|last| last.len() as usize)) {
            self.buffer_positions
                .push(arrow_ipc::Buffer::new(body_len as i64, len as i64));
            body_len += len.next_multiple_of(ALIGNMENT);
        }
        let builder = &mut self.builder;
        let args = RecordBatchArgs {
            length: *rows as i64,
            nodes: Some(builder.create_vector(&flattened.nodes)),
            buffers: Some(builder.create_vector(&self.buffer_positions)),
            compression: compressor.map(|compressor| {
                let args = BodyCompressionArgs {
                    codec: compressor.kind,
                    method: BodyCompressionMethod::BUFFER,
                };
                BodyCompression::create(builder, &args)
            }),
            variadicBufferCounts: (!flattened.variadic_counts.is_empty())
                .then(|| builder.create_vector(&flattened.variadic_counts)),
        };
        (RecordBatch::create(builder, &args), body_len)
    }

    fn metadata(
        &mut self,
        header_type: MessageHeader,
        header: WIPOffset<UnionWIPOffset>,
        body_len: usize,
    ) -> Block {
        let args = MessageArgs {
            version: MetadataVersion::V5,
            header_type,
            header: Some(header),
            bodyLength: body_len as i64,
            custom_metadata: None,
        };
        let message = Message::create(&mut self.builder, &args);
        self.builder.finish(message, None);
        let start = self.position;
        let built = self.builder.finished_data();
        let schema = (header_type == MessageHeader::Schema)
            .then(|| with_binary_metadata(built, Root::Message));
        let metadata = schema.as_deref().unwrap_or(built);
        let unpadded_end = start + (PREFIX_LEN + metadata.len()) as u64;
        let len = (unpadded_end.next_multiple_of(ALIGNMENT as u64) - start) as usize;
        self.coalesced.extend_from_slice(&CONTINUATION);
        self.coalesced
            .extend_from_slice(&((len - PREFIX_LEN) as i32).to_le_bytes());
        self.coalesced.extend_from_slice(metadata);
        self.position = unpadded_end;
        self.pad();
        self.builder.reset();
        Block::new(start as i64, len as i32, body_len as i64)
    }

    fn body(&mut self, encoded: EncodedBatch) {
        for (index, buffer) in encoded.flattened.buffers.into_iter().enumerate() {
            let Some(buffer) = buffer else { continue };
            if let Some(length) = encoded.lengths.get(index) {
                self.bytes(&length.to_le_bytes());
            }
            if buffer.len() < MIN_ZERO_COPY_BYTES {
                self.bytes(&buffer);
            } else {
                self.flush_coalesced();
                self.position += buffer.len() as u64;
                self.pieces.push(buffer);
            }
            self.pad();
        }
        if let Some(last) = encoded.last_buffer {
            self.flush_coalesced();
            self.position += last.len();
            self.pieces.append(last);
            self.pad();
        }
    }
}
