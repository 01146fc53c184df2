//! Converts between Parquet's schema and Arrow's.
//!
//! [`from_arrow`] and [`to_arrow`] convert the nesting, and both take the leaves' types from
//! [`leaf_types`]. An [`annotation`] that no Arrow type implies is kept in the field's metadata.
//! Parquet's types are coarser than Arrow's, so writers also store the Arrow schema
//! in the footer ([`arrow_hint`]), and [`apply_hint`] restores from it what the pages can give.

mod annotation;
pub(crate) mod apply_hint;
pub(crate) mod arrow_hint;
pub(crate) mod compatible;
pub(crate) mod from_arrow;
mod geoarrow;
mod leaf_types;
pub(crate) mod order;
pub(crate) mod stored;
#[cfg(test)]
mod tests;
pub(crate) mod to_arrow;

/// The key in an Arrow field's metadata that holds its Parquet field id.
const FIELD_ID_KEY: &str = "PARQUET:field_id";
