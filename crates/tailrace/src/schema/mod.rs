//! Arrow schemas: choosing columns, unifying files, and other programs' metadata.

pub(crate) mod adapt;
pub(crate) mod check;
pub(crate) mod column_path;
pub(crate) mod exact;
pub(crate) mod foreign_metadata;
mod partition_value;
pub(crate) mod projection;
pub(crate) mod table_metadata;
pub(crate) mod unify;
pub(crate) mod widen;
