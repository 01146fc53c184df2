//! The Parquet reader.
//!
//! [`footer`] fetches the metadata, and [`plan`] makes a unit of work for each row group in the
//! [`selection`]. In a unit, [`row_group`] drives a [`column`] reader for each leaf, and [`array`]
//! builds the batch from what they decode.

mod array;
mod column;
mod footer;
mod inspect;
mod options;
mod plan;
mod row_group;
mod selection;
mod statistics;

use std::sync::Arc;

pub(crate) use footer::needed_tail;
pub use options::ParquetReadOptions;
pub(crate) use options::SETTINGS;

use crate::codec::decoder::{Decoder, Header, Step};
use crate::codec::input::Input;
use crate::codec::request::ScanRequest;
use crate::codec::row_limit::RowLimit;
use crate::error::Result;
use footer::{FooterReader, FooterStep};
use plan::ReadPlan;
use selection::{RowGroupSelection, select_rows};

pub(crate) fn decoder(request: &ScanRequest) -> Result<Box<dyn Decoder>> {
    Ok(Box::new(ParquetDecoder {
        request: request.clone(),
        footer_reader: FooterReader::default(),
        planned: None,
    }))
}

pub(crate) fn inspector(request: &ScanRequest) -> Result<Box<dyn Decoder>> {
    Ok(Box::new(ParquetInspector {
        request: request.clone(),
        footer_reader: FooterReader::default(),
    }))
}

struct ParquetDecoder {
    request: ScanRequest,
    footer_reader: FooterReader,
    planned: Option<(Arc<ReadPlan>, std::vec::IntoIter<RowGroupSelection>)>,
}

impl Decoder for ParquetDecoder {
    fn step(&mut self, input: &mut Input) -> Result<Step> {
        if let Some((plan, selections)) = &mut self.planned {
            let selection = selections.find(|selection| selection.len() > 0);
            return selection.map_or(Ok(Step::Done), |selection| {
                Arc::clone(plan).unit(selection).map(Step::Unit)
            });
        }
        let footer = match self.footer_reader.step(input, &self.request)? {
            FooterStep::Footer(footer) => footer,
            FooterStep::NotYet(step) => return Ok(step),
        };
        let mut selections = select_rows(&footer, &self.request)?;
        let rows = selections
            .iter()
            .map(RowGroupSelection::len)
            .fold(0, u64::saturating_add);
        let mut limit = RowLimit::new(self.request.limit);
        for selection in &mut selections {
            selection.truncate(&mut limit);
        }
        let plan = Arc::new(ReadPlan::new(footer, &self.request)?);
        let header = Header {
            schema: Arc::clone(&plan.schema),
            rows: Some(rows),
            is_empty: rows == 0,
            metadata: plan.footer.key_value_metadata.clone(),
        };
        self.planned = Some((plan, selections.into_iter()));
        Ok(Step::Header(header))
    }
}

struct ParquetInspector {
    request: ScanRequest,
    footer_reader: FooterReader,
}

impl Decoder for ParquetInspector {
    fn step(&mut self, input: &mut Input) -> Result<Step> {
        Ok(match self.footer_reader.step(input, &self.request)? {
            FooterStep::Footer(footer) => {
                Step::Info(Box::new(inspect::describe(footer, &self.request)?))
            }
            FooterStep::NotYet(step) => step,
        })
    }
}
