//! The decoder and the inspector of container files.

use std::sync::Arc;

use super::blocks::{Blocks, Found};
use super::builder::Goal;
use super::header::{Halt, Header, HeaderReader};
use super::layout::Layout;
use super::program::Program;
use super::unit::{Plan, Run};
use crate::codec::decoder::FileMetadata;
use crate::codec::decoder::{self, Decoder, Step};
use crate::codec::input::{Flow, Input};
use crate::codec::request::ScanRequest;
use crate::error::{Result, error};
use crate::format::avro::AvroReadOptions;
use crate::info::{ColumnInfo, GroupInfo};

pub(crate) fn decoder(options: &ScanRequest) -> Result<Box<dyn Decoder>> {
    if options.groups.is_some() {
        return Err(error!(
            Usage,
            "Avro has no index of its blocks; choose them with a byte range"
        ));
    }
    Ok(Opening::boxed(options, BatchDecoder::start))
}

pub(crate) fn inspector(options: &ScanRequest) -> Result<Box<dyn Decoder>> {
    Ok(Opening::boxed(options, Inspector::start))
}

/// Makes the decoder of what follows the header, and gives the first step.
type Start = fn(Header, Layout, &ScanRequest) -> Result<(Box<dyn Decoder>, Option<Step>)>;

/// Reads the header, and then passes each call on.
struct Opening {
    options: ScanRequest,
    header: HeaderReader,
    start: Start,
    body: Option<Box<dyn Decoder>>,
}

impl Opening {
    fn boxed(options: &ScanRequest, start: Start) -> Box<dyn Decoder> {
        Box::new(Self {
            options: options.clone(),
            header: HeaderReader::default(),
            start,
            body: None,
        })
    }
}

impl Decoder for Opening {
    fn step(&mut self, input: &mut Input) -> Result<Step> {
        if let Some(body) = &mut self.body {
            return body.step(input);
        }
        let header = match self.header.read(input, &self.options.limits) {
            Ok(header) => header,
            Err(Halt::Need(at_least)) => {
                return Ok(Step::Read {
                    at_least,
                    exact: false,
                });
            }
            Err(Halt::Failed(error)) => return Err(error.at(0)),
        };
        let reader = self
            .options
            .by_format
            .get::<AvroReadOptions>()
            .reader_schema;
        let reader = reader.map_or_else(|| Arc::clone(&header.schema), |it| it.0);
        let layout = Layout::new(reader, &header.metadata, &self.options)?;
        let (body, first) = (self.start)(header, layout, &self.options)?;
        let body = self.body.insert(body);
        first.map_or_else(|| body.step(input), Ok)
    }
}

/// The most rows and bytes of a batch. Its offsets have 32 bits.
pub(crate) fn batch_goal(options: &ScanRequest) -> Goal {
    Goal {
        rows: options.max_batch_rows.min(1 << 30),
        bytes: options.max_batch_bytes.min(1 << 30),
    }
}

struct BatchDecoder {
    blocks: Blocks,
    run: Run,
    /// Where a run of blocks ends: its rows, and its bytes once decompressed.
    full: Goal,
    rows_wanted: u64,
    /// What comes after the unit that was just given.
    postponed: Option<Result<Found>>,
}

impl BatchDecoder {
    fn start(
        header: Header,
        layout: Layout,
        options: &ScanRequest,
    ) -> Result<(Box<dyn Decoder>, Option<Step>)> {
        header.codec.available()?;
        let program = Program::new(&header.schema, &layout)?;
        let (schema, batch) = (Arc::clone(&layout.schema), batch_goal(options));
        let plan = Plan {
            layout: Arc::new(layout),
            program,
            codec: header.codec,
            batch,
            salvage: options.salvage,
        };
        let decoder = Self {
            blocks: Blocks::new(&header, options),
            run: Run::new(Arc::new(plan)),
            // Arrays take a few times the bytes of records, and tiny batches share a unit.
            full: Goal {
                rows: batch.rows * (4096 / batch.rows).max(1),
                bytes: (batch.bytes / 8).max(64 << 10),
            },
            rows_wanted: options
                .limit
                .filter(|_| !options.salvage)
                .unwrap_or(u64::MAX),
            postponed: None,
        };
        let header = decoder::Header {
            schema,
            rows: None,
            metadata: header.metadata,
        };
        Ok((Box::new(decoder), Some(Step::Header(header))))
    }
}

impl Decoder for BatchDecoder {
    fn step(&mut self, input: &mut Input) -> Result<Step> {
        loop {
            let found = match self.postponed.take() {
                Some(found) => found,
                None if self.rows_wanted == 0 => Ok(Found::End),
                None => self.blocks.next(input),
            };
            let ends_run = match &found {
                Ok(Found::Block(block)) => {
                    self.run.rows.saturating_add(block.rows) > self.full.rows
                }
                Ok(Found::Need(_)) => input.flow == Flow::Quiet,
                _ => true,
            };
            if ends_run && !self.run.is_empty() {
                self.postponed = Some(found).filter(|it| !matches!(it, Ok(Found::Need(_))));
                return Ok(Step::Unit(self.run.take_unit()));
            }
            match found? {
                Found::Block(block) => {
                    self.rows_wanted = self.rows_wanted.saturating_sub(block.rows as u64);
                    self.run.push(block);
                    if self.run.rows >= self.full.rows || self.run.plain_bytes >= self.full.bytes {
                        return Ok(Step::Unit(self.run.take_unit()));
                    }
                }
                Found::Loss(loss) => return Ok(Step::Loss(loss)),
                Found::Need(at_least) => {
                    return Ok(Step::Read {
                        at_least,
                        exact: false,
                    });
                }
                Found::Seek(offset) => return Ok(Step::Seek(offset)),
                Found::End => return Ok(Step::Done),
            }
        }
    }
}

struct Inspector {
    blocks: Blocks,
    info: FileMetadata,
}

impl Inspector {
    fn start(
        header: Header,
        layout: Layout,
        options: &ScanRequest,
    ) -> Result<(Box<dyn Decoder>, Option<Step>)> {
        let mut info = FileMetadata::new(layout.schema);
        let columns = info.schema.fields().iter().map(|field| ColumnInfo {
            path: vec![field.name().clone()],
            field_id: crate::schema::column_path::field_id(field),
            codecs: vec![header.codec.codec],
            ..ColumnInfo::default()
        });
        info.columns = columns.collect();
        let blocks = Blocks::new(&header, options);
        info.metadata = header.metadata;
        Ok((Box::new(Self { blocks, info }), None))
    }
}

impl Decoder for Inspector {
    fn step(&mut self, input: &mut Input) -> Result<Step> {
        loop {
            match self.blocks.next(input)? {
                Found::Block(block) => {
                    let rows = block.rows as u64;
                    self.info.rows = self.info.rows.saturating_add(rows);
                    self.info.groups.push(GroupInfo {
                        rows,
                        range: block.range,
                        columns: Vec::new(),
                    });
                }
                Found::Loss(_) => {}
                Found::Need(at_least) => {
                    return Ok(Step::Read {
                        at_least,
                        exact: false,
                    });
                }
                Found::Seek(offset) => return Ok(Step::Seek(offset)),
                Found::End => {
                    let empty = FileMetadata::new(Arc::clone(&self.info.schema));
                    return Ok(Step::Info(Box::new(std::mem::replace(
                        &mut self.info,
                        empty,
                    ))));
                }
            }
        }
    }
}
