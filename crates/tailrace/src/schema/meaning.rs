//! Whether the metadata of two fields gives their values the same meaning.

use arrow_schema::{Field, FieldRef};

use super::foreign_metadata::{
    self, AVRO_NAME_KEY, AVRO_NAMESPACE_KEY, DEFINING_KEYS, ENUM_KEYS, SCALE_KEY,
};
use super::unions::members_of;
use super::widen::{digits, is_layout};
use crate::array::types::value_type;
use crate::array::variant::is_variant;
use crate::error::{Error, Result, error};

/// The scale of an integer field that stands for a decimal.
pub(crate) fn hidden_scale(field: &Field) -> Option<i32> {
    let scale = field.metadata().get(SCALE_KEY)?.parse().ok()?;
    (value_type(field.data_type()).is_integer() && scale != 0).then_some(scale)
}

pub(super) fn other_metadata(key: &str) -> Error {
    error!(
        Schema,
        "this file's `{key}` metadata differs from that expected"
    )
}

/// The key under which `listing` limits its values in a way that `other` does not.
pub(super) fn unshared_enum(listing: &Field, other: &Field) -> Option<&'static str> {
    let is_unshared = |key: &&str| {
        let values = listing.metadata().get(key);
        values.is_some() && values != other.metadata().get(key)
    };
    let unshared = ENUM_KEYS.into_iter().find(is_unshared);
    unshared.filter(|_| !other.data_type().is_null())
}

pub(super) fn is_either_null(a: &Field, b: &Field) -> bool {
    a.data_type().is_null() || b.data_type().is_null()
}

/// The one of two fields that has an extension type. Spark 4.0 wrote variants without saying so.
pub(super) fn extended_alone<'a>(a: &'a Field, b: &'a Field) -> Option<&'a Field> {
    let extended = match (a.extension_type_name(), b.extension_type_name()) {
        (Some(_), None) => a,
        (None, Some(_)) => b,
        _ => return None,
    };
    Some(extended).filter(|field| !is_variant(field) && !is_either_null(a, b))
}

/// Whether two structs stand for unions, and give one member to different branches.
fn has_other_branches(a: &Field, b: &Field) -> bool {
    let differ = |(a, b): (&FieldRef, &FieldRef)| {
        let [ours, theirs] =
            [a, b].map(|it| [AVRO_NAMESPACE_KEY, AVRO_NAME_KEY].map(|key| it.metadata().get(key)));
        let is_same_leaf = || is_layout(value_type(a.data_type()), value_type(b.data_type()));
        ours != theirs || !(a.data_type().is_nested() || is_same_leaf())
    };
    members_of(a)
        .zip(members_of(b))
        .is_some_and(|(ours, theirs)| ours.iter().zip(theirs).any(differ))
}

pub(super) fn check_meaning(expected: &Field, found: &Field) -> Result<()> {
    if is_either_null(expected, found) {
        return Ok(());
    }
    if let Some(key) = foreign_metadata::conflict(expected, found) {
        return Err(other_metadata(key));
    }
    if has_other_branches(expected, found) {
        return Err(error!(
            Schema,
            "this file's union has other branches than expected, or has them in another order"
        ));
    }
    let has_alone =
        |key: &&str| expected.metadata().contains_key(key) != found.metadata().contains_key(key);
    if let Some(key) = DEFINING_KEYS.into_iter().find(has_alone) {
        return Err(other_metadata(key));
    }
    let scale = |field: &Field| {
        hidden_scale(field).or(digits(value_type(field.data_type())).map(|(_, scale)| scale))
    };
    if hidden_scale(expected).or(hidden_scale(found)).is_some() && scale(expected) != scale(found) {
        return Err(error!(
            Schema,
            "the files disagree on the `scale` of this column's integers"
        ));
    }
    Ok(())
}
