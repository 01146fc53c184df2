//! Reading Parquet.
//!
//! `tail` and `footer` get the metadata, `schema` turns it into Arrow's, and `plan` makes a unit of
//! work for each row group. In a unit, `group` drives one `column` for each leaf, which cuts
//! `pages` and decodes them into `levels` and `values`; `nest` builds the batch's arrays from those.

mod arrays;
mod column;
pub(super) mod convert;
mod data_page;
mod delta;
mod dictionary;
mod elements;
mod encoding;
mod footer;
mod group;
mod header;
mod hybrid;
mod index;
mod info;
mod leaf;
mod levels;
mod nest;
mod options;
mod pages;
mod plan;
mod schema;
mod slots;
mod stored;
mod tail;
mod thrift;
mod values;

use std::sync::Arc;

pub use options::ParquetReadOptions;
pub(crate) use options::SETTINGS;
use plan::{Part, Plan};
pub(crate) use tail::needed_tail;
use tail::{Found, Tail};

use crate::codec::decoder::{Decoder, Header, Step};
use crate::codec::input::Input;
use crate::codec::request::ScanRequest;
use crate::error::Result;

pub(crate) fn decoder(options: &ScanRequest) -> Result<Box<dyn Decoder>> {
    Ok(Box::new(Rows {
        options: options.clone(),
        tail: Tail::default(),
        planned: None,
    }))
}

pub(crate) fn inspector(options: &ScanRequest) -> Result<Box<dyn Decoder>> {
    Ok(Box::new(Inspector {
        options: options.clone(),
        tail: Tail::default(),
    }))
}

struct Rows {
    options: ScanRequest,
    tail: Tail,
    planned: Option<(Arc<Plan>, std::vec::IntoIter<Part>)>,
}

impl Decoder for Rows {
    fn step(&mut self, input: &mut Input) -> Result<Step> {
        if let Some((plan, parts)) = &mut self.planned {
            let part = parts.find(|part| part.len() > 0);
            return part.map_or(Ok(Step::Done), |part| {
                Arc::clone(plan).unit(part).map(Step::Unit)
            });
        }
        let footer = match self.tail.step(input, &self.options)? {
            Found::Footer(footer) => footer,
            Found::NotYet(step) => return Ok(step),
        };
        let mut parts = plan::parts(&footer, &self.options)?;
        let rows = parts.iter().map(Part::len).fold(0, u64::saturating_add);
        if let Some(mut room) = self.options.limit {
            parts.iter_mut().for_each(|part| part.limit(&mut room));
        }
        let plan = Arc::new(Plan::new(footer, &self.options)?);
        let header = Header {
            schema: Arc::clone(&plan.schema),
            rows: Some(rows),
            metadata: plan.footer.metadata.clone(),
        };
        self.planned = Some((plan, parts.into_iter()));
        Ok(Step::Header(header))
    }
}

struct Inspector {
    options: ScanRequest,
    tail: Tail,
}

impl Decoder for Inspector {
    fn step(&mut self, input: &mut Input) -> Result<Step> {
        Ok(match self.tail.step(input, &self.options)? {
            Found::Footer(footer) => Step::Info(Box::new(info::describe(footer, &self.options)?)),
            Found::NotYet(step) => step,
        })
    }
}
