//! Finds the narrowest types that hold every value of a text format.
//!
//! A parser records what it sees in a [`Shape`]. Shapes merge in any grouping to the same result, so
//! chunks and files can be looked at side by side. The merged one gives the *parse types*: fields
//! whose metadata also says how their values are [spelt](Spelling).

mod seen;
mod shape;
mod spelling;

pub(crate) use seen::{Seen, flag};
pub(crate) use shape::{MAX_COLUMNS, MAX_FIELDS, Members, Object, Shape, Typing};
pub(crate) use spelling::{Spelling, is_json, without_spelling};
