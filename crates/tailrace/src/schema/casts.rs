//! The types that the caller gave to columns.

use arrow_schema::DataType;

/// Each column's name, or the dotted path of a field, with the type that it is to have.
#[derive(Clone, Debug, Default)]
pub(crate) struct Casts(Vec<(String, DataType)>);

impl Casts {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &DataType)> {
        self.0.iter().map(|(path, to)| (path.as_str(), to))
    }
}
