//! Frames messages. Large buffers go out as they are, and small ones are copied together.

use arrow_ipc::convert::IpcSchemaEncoder;
use arrow_ipc::writer::DictionaryTracker;
use arrow_ipc::{
    Block, BodyCompression, BodyCompressionArgs, BodyCompressionMethod, DictionaryBatch,
    DictionaryBatchArgs, Message, MessageArgs, MessageHeader, MetadataVersion, RecordBatch,
    RecordBatchArgs,
};
use arrow_schema::Schema;
use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset};

use super::packed::Packed;
use crate::codec::spool::Spool;
use crate::format::ipc::CONTINUATION;

/// Every body and buffer starts at a multiple of this, so a reader need not move even a decimal.
pub(super) const ALIGNMENT: usize = 16;
/// A buffer of this size is worth a piece of its own.
const MIN_UNCOPIED: usize = 8 << 10;
const PREFIX_LEN: usize = 8;

#[derive(Default)]
pub(super) struct Output {
    builder: FlatBufferBuilder<'static>,
    places: Vec<arrow_ipc::Buffer>,
    /// The bytes that come after `pieces`.
    small: Vec<u8>,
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

impl Output {
    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.small.extend_from_slice(bytes);
        self.position += bytes.len() as u64;
    }

    fn pad(&mut self) {
        self.bytes(&[0; ALIGNMENT][..self.position.wrapping_neg() as usize % ALIGNMENT]);
    }

    fn seal_small(&mut self) {
        self.pieces.push(self.small.to_vec());
        self.small.clear();
    }

    /// Hands over all that was framed.
    pub(super) fn drain(&mut self, out: &mut Spool) {
        self.seal_small();
        out.append(std::mem::take(&mut self.pieces));
    }

    pub(super) fn end_marker(&mut self) {
        self.bytes(&CONTINUATION);
        self.bytes(&[0; 4]);
    }

    pub(super) fn schema(&mut self, schema: &Schema) {
        let header = build_schema(&mut self.builder, schema);
        self.metadata(MessageHeader::Schema, header.as_union_value(), 0);
    }

    pub(super) fn batch(&mut self, packed: Packed) -> Block {
        let (header, body_len) = self.build_batch(&packed);
        let block = self.metadata(
            MessageHeader::RecordBatch,
            header.as_union_value(),
            body_len,
        );
        self.body(packed);
        block
    }

    pub(super) fn dictionary(&mut self, id: usize, is_delta: bool, packed: Packed) -> Block {
        let (data, body_len) = self.build_batch(&packed);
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
        self.body(packed);
        block
    }

    fn build_batch(&mut self, packed: &Packed) -> (WIPOffset<RecordBatch<'static>>, usize) {
        let Packed {
            rows,
            flat,
            compressor,
            ..
        } = packed;
        let length_len = if compressor.is_some() {
            size_of::<i64>()
        } else {
            0
        };
        let mut body_len = 0;
        self.places.clear();
        for buffer in &flat.buffers {
            let len = buffer
                .as_ref()
                .map_or(0, |buffer| length_len + buffer.len());
            self.places
                .push(arrow_ipc::Buffer::new(body_len as i64, len as i64));
            body_len += len.next_multiple_of(ALIGNMENT);
        }
        let builder = &mut self.builder;
        let args = RecordBatchArgs {
            length: *rows as i64,
            nodes: Some(builder.create_vector(&flat.nodes)),
            buffers: Some(builder.create_vector(&self.places)),
            compression: compressor.map(|compressor| {
                let args = BodyCompressionArgs {
                    codec: compressor.kind,
                    method: BodyCompressionMethod::BUFFER,
                };
                BodyCompression::create(builder, &args)
            }),
            variadicBufferCounts: (!flat.data_buffers.is_empty())
                .then(|| builder.create_vector(&flat.data_buffers)),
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
        let (start, metadata) = (self.position, self.builder.finished_data());
        let unpadded_end = start + (PREFIX_LEN + metadata.len()) as u64;
        let len = (unpadded_end.next_multiple_of(ALIGNMENT as u64) - start) as usize;
        self.small.extend_from_slice(&CONTINUATION);
        self.small
            .extend_from_slice(&((len - PREFIX_LEN) as i32).to_le_bytes());
        self.small.extend_from_slice(metadata);
        self.position = unpadded_end;
        self.pad();
        self.builder.reset();
        Block::new(start as i64, len as i32, body_len as i64)
    }

    fn body(&mut self, packed: Packed) {
        for (index, buffer) in packed.flat.buffers.into_iter().enumerate() {
            let Some(buffer) = buffer else { continue };
            if let Some(length) = packed.lengths.get(index) {
                self.bytes(&length.to_le_bytes());
            }
            if buffer.len() < MIN_UNCOPIED {
                self.bytes(&buffer);
            } else {
                self.seal_small();
                self.position += buffer.len() as u64;
                self.pieces.push(buffer);
            }
            self.pad();
        }
    }
}
