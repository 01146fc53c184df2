//! The schema type of the public API.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::{Schema, from_arrow};
use crate::error::{Error, ErrorKind, Result};
use crate::settings::limits::{Limit, Limits};

/// A parsed Avro schema. It is cheap to clone, and displays as its JSON.
///
/// ```
/// use tailrace::avro::AvroSchema;
///
/// let schema: AvroSchema = r#"{"type": "array", "items": "long"}"#.parse()?;
/// assert_eq!(schema.fingerprint(), r#"{"items":{"type":"long"},"type":"array"}"#.parse::<AvroSchema>()?.fingerprint());
/// # Ok::<_, tailrace::Error>(())
/// ```
#[derive(Clone)]
pub struct AvroSchema(pub(in crate::format::avro) Arc<Schema>);

impl AvroSchema {
    /// The schema that batches of `schema` are written with by default.
    pub fn from_arrow(schema: &arrow_schema::Schema) -> Result<Self> {
        Self::parse_as(&from_arrow(schema, false)?, ErrorKind::Schema)
    }

    /// The 64-bit Rabin fingerprint of its canonical form, which single-object messages carry.
    pub fn fingerprint(&self) -> u64 {
        self.0.fingerprint()
    }

    /// Parses without limits on depth or columns. A reader applies its own when it uses the schema.
    pub(in crate::format::avro) fn parse_as(json: &str, error_kind: ErrorKind) -> Result<Self> {
        let mut limits = Limits::default();
        limits.set(Limit::Depth, u64::MAX);
        limits.set(Limit::Columns, u64::MAX);
        Schema::parse(json, &limits, error_kind).map(|schema| Self(Arc::new(schema)))
    }
}

impl FromStr for AvroSchema {
    type Err = Error;

    fn from_str(json: &str) -> Result<Self> {
        Self::parse_as(json, ErrorKind::Usage)
    }
}

impl fmt::Display for AvroSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}

impl fmt::Debug for AvroSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AvroSchema").field(&self.0.text).finish()
    }
}
