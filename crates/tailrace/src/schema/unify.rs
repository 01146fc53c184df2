//! Compares the fields of different files, and merges them without loss.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields};

use super::foreign_metadata::{self, ENUM_KEYS, SCALE_KEY};
use super::widen::{digits, is_same, widen};
use crate::array::types::{item, with_item};
use crate::error::{Error, Result, error};

/// The scale of an integer field that stands for a decimal.
pub(crate) fn hidden_scale(field: &Field) -> Option<i32> {
    let scale = field.metadata().get(SCALE_KEY)?.parse().ok()?;
    (field.data_type().is_integer() && scale != 0).then_some(scale)
}

/// The field with plain values in place of a dictionary.
pub(crate) fn unpacked(field: &Field) -> Field {
    match field.data_type() {
        DataType::Dictionary(_, values) => field.clone().with_data_type(DataType::clone(values)),
        _ => field.clone(),
    }
}

/// A map's key and value.
pub(crate) fn entry(entries: &Field) -> &[FieldRef] {
    match entries.data_type() {
        DataType::Struct(fields) => fields,
        _ => &[],
    }
}

fn mismatch(expected: &Field, found: &Field) -> Error {
    let (expected, found) = (expected.data_type(), found.data_type());
    error!(Schema, "this file has {found} where {expected} is expected")
}

fn other_metadata(key: &str) -> Error {
    error!(
        Schema,
        "this file's `{key}` metadata differs from that expected"
    )
}

/// The key under which `listing` limits its values in a way that `other` does not.
fn unshared_enum(listing: &Field, other: &Field) -> Option<&'static str> {
    let is_unshared = |key: &&str| {
        let values = listing.metadata().get(key);
        values.is_some() && values != other.metadata().get(key)
    };
    let unshared = ENUM_KEYS.into_iter().find(is_unshared);
    unshared.filter(|_| !other.data_type().is_null())
}

fn unsorted() -> Error {
    error!(
        Schema,
        "a map with sorted keys is expected, and this file does not say that its keys are"
    )
}

/// An extension type is defined on its storage type, so that cannot widen.
fn check_storage(expected: &Field, found: &Field, extension: Option<&str>) -> Result<()> {
    match extension {
        Some(name) if !expected.data_type().is_null() && !found.data_type().is_null() => {
            let advice = format!("; the extension type `{name}` cannot be widened");
            check_same_type(expected, found).map_err(|error| error.adding(&advice))
        }
        _ => Ok(()),
    }
}

fn check_meaning(expected: &Field, found: &Field) -> Result<()> {
    if [expected, found]
        .iter()
        .any(|field| field.data_type().is_null())
    {
        return Ok(());
    }
    if let Some(key) = foreign_metadata::conflict(expected, found) {
        return Err(other_metadata(key));
    }
    let scale =
        |field: &Field| hidden_scale(field).or(digits(field.data_type()).map(|(_, scale)| scale));
    if hidden_scale(expected).or(hidden_scale(found)).is_some() && scale(expected) != scale(found) {
        return Err(error!(
            Schema,
            "the files disagree on the `scale` of this column's integers"
        ));
    }
    Ok(())
}

/// Fails unless the names and types agree. Formats differ in what they call a list's item, in
/// nullability and in incidental metadata, so those may differ.
pub(crate) fn check_same(expected: &Fields, found: &Fields) -> Result<()> {
    for index in 0..expected.len().max(found.len()) {
        let has = |fields: &Fields, field: &Field| fields.find(field.name()).is_some();
        let (cause, field) = match (expected.get(index), found.get(index)) {
            (Some(ours), Some(theirs)) if ours.name() == theirs.name() => {
                check_same_type(ours, theirs).map_err(|error| error.in_column(ours.name()))?;
                continue;
            }
            (Some(ours), _) if !has(found, ours) => ("this file lacks the column", ours),
            (_, Some(theirs)) if !has(expected, theirs) => {
                ("this file has a column that is not expected", theirs)
            }
            (Some(field), _) | (_, Some(field)) => {
                ("this file has the column in another place", field)
            }
            (None, None) => break,
        };
        return Err(error!(Schema, "{cause}").in_column(field.name()));
    }
    Ok(())
}

fn check_same_type(expected: &Field, found: &Field) -> Result<()> {
    check_meaning(expected, found)?;
    if let Some(key) = unshared_enum(expected, found) {
        return Err(other_metadata(key));
    }
    match (expected.data_type(), found.data_type()) {
        (DataType::Struct(ours), DataType::Struct(theirs)) => check_same(ours, theirs),
        (DataType::Map(_, true), DataType::Map(_, false)) => Err(unsorted()),
        (DataType::Map(ours, _), DataType::Map(theirs, _)) => entry(ours)
            .iter()
            .zip(entry(theirs))
            .try_for_each(|(ours, theirs)| check_same_type(ours, theirs)),
        (ours, theirs) => match item(ours).zip(item(theirs)) {
            Some((our_item, their_item)) if with_item(theirs, Arc::clone(our_item)) == *ours => {
                check_same_type(our_item, their_item)
            }
            _ if is_same(ours, theirs) => Ok(()),
            _ => Err(mismatch(expected, found)),
        },
    }
}

/// Each field's position by its name, which must be its alone.
pub(crate) fn positions(fields: &Fields) -> Result<HashMap<&str, usize>> {
    let mut positions = HashMap::with_capacity(fields.len());
    for (index, field) in fields.iter().enumerate() {
        if positions.insert(field.name().as_str(), index).is_some() {
            let error = error!(
                Schema,
                "two columns have this name, so they cannot be matched by it"
            );
            return Err(error.in_column(field.name()));
        }
    }
    Ok(positions)
}

/// Fields that hold the values of both, matched by name, in the order of their first appearance.
pub(crate) fn merge(earlier: &Fields, found: &Fields) -> Result<Fields> {
    if earlier == found {
        return Ok(earlier.clone());
    }
    let nullable = |field: &FieldRef| Field::clone(field).with_nullable(true);
    let (ours, theirs) = (positions(earlier)?, positions(found)?);
    let known = earlier
        .iter()
        .map(|field| match theirs.get(field.name().as_str()) {
            Some(index) => {
                merge_field(field, &found[*index]).map_err(|error| error.in_column(field.name()))
            }
            None => Ok(nullable(field)),
        });
    let new = found
        .iter()
        .filter(|field| !ours.contains_key(field.name().as_str()));
    known.chain(new.map(|field| Ok(nullable(field)))).collect()
}

fn merge_field(earlier: &Field, found: &Field) -> Result<Field> {
    check_meaning(earlier, found)?;
    let extension = [earlier, found].map(Field::extension_type_name);
    check_storage(earlier, found, extension[0].or(extension[1]))?;
    let merged = merge_type(earlier.data_type(), found.data_type())?.ok_or_else(|| {
        let (earlier, found) = (earlier.data_type(), found.data_type());
        error!(
            Schema,
            "this file has {found}, and no type holds both that and {earlier} without loss"
        )
    })?;
    // Metadata may describe the storage, so that of the field whose type was kept wins.
    let is_found_wider = merged != *earlier.data_type() && merged == *found.data_type();
    let (kept, other) = if is_found_wider {
        (found, earlier)
    } else {
        (earlier, found)
    };
    let mut field = kept
        .clone()
        .with_name(earlier.name())
        .with_data_type(merged);
    for (key, value) in other
        .metadata()
        .iter()
        .filter(|(key, _)| !kept.metadata().contains_key(key))
    {
        field.metadata_mut().insert(key, value);
    }
    if unshared_enum(earlier, found)
        .or(unshared_enum(found, earlier))
        .is_some()
    {
        let metadata = field.metadata_mut();
        metadata.retain(|key, _| !ENUM_KEYS.contains(&key.as_str()));
    }
    let nullable = [earlier, found]
        .iter()
        .any(|field| field.is_nullable() || field.data_type().is_null());
    Ok(field.with_nullable(nullable))
}

fn merge_type(a: &DataType, b: &DataType) -> Result<Option<DataType>> {
    use DataType::*;
    Ok(match (a, b) {
        (Null, only) | (only, Null) => Some(only.clone()),
        (Struct(a), Struct(b)) => Some(Struct(merge(a, b)?)),
        (Map(a, a_sorted), Map(b, b_sorted)) => {
            let fields = entry(a)
                .iter()
                .zip(entry(b))
                .map(|(a, b)| merge_field(a, b));
            let entries = Field::clone(a).with_data_type(Struct(fields.collect::<Result<_>>()?));
            Some(Map(Arc::new(entries), *a_sorted && *b_sorted))
        }
        (Dictionary(a_keys, a), Dictionary(b_keys, b)) => {
            let keys = widen(a_keys, b_keys)
                .filter(DataType::is_integer)
                .unwrap_or(Int64);
            merge_type(a, b)?.map(|values| Dictionary(Box::new(keys), Box::new(values)))
        }
        (Dictionary(_, values), _) => merge_type(values, b)?,
        (_, Dictionary(_, values)) => merge_type(a, values)?,
        _ => match item(a).zip(item(b)) {
            Some((a_item, b_item)) => {
                let merged = Arc::new(merge_field(a_item, b_item)?);
                Some(
                    match (
                        with_item(a, Arc::clone(&merged)),
                        with_item(b, Arc::clone(&merged)),
                    ) {
                        (a, b) if a == b => a,
                        (LargeList(_) | LargeListView(_), _)
                        | (_, LargeList(_) | LargeListView(_)) => LargeList(merged),
                        _ => List(merged),
                    },
                )
            }
            None => widen(a, b),
        },
    })
}

/// Fails unless `expected` holds every value of `found`'s columns of the same names.
pub(crate) fn check_holds(expected: &Fields, found: &Fields) -> Result<()> {
    let theirs = positions(found)?;
    expected.iter().try_for_each(|ours| {
        let held = match theirs.get(ours.name().as_str()) {
            Some(index) => check_field_holds(ours, &found[*index]),
            None if ours.is_nullable() => Ok(()),
            None => Err(error!(
                Schema,
                "this file lacks the column, which is not nullable"
            )),
        };
        held.map_err(|error| error.in_column(ours.name()))
    })
}

fn check_field_holds(expected: &Field, found: &Field) -> Result<()> {
    use DataType::*;
    check_meaning(expected, found)?;
    check_storage(expected, found, expected.extension_type_name())?;
    if let Some(key) = foreign_metadata::differing(expected, found, ENUM_KEYS) {
        return Err(other_metadata(key));
    }
    match (expected.data_type(), found.data_type()) {
        (_, Null) | (Utf8 | LargeUtf8 | Utf8View, Utf8 | LargeUtf8 | Utf8View) => Ok(()),
        (Binary | LargeBinary | BinaryView, Binary | LargeBinary | BinaryView) => Ok(()),
        (Struct(ours), Struct(theirs)) => check_holds(ours, theirs),
        (Map(_, true), Map(_, false)) => Err(unsorted()),
        (Map(ours, _), Map(theirs, _)) => entry(ours)
            .iter()
            .zip(entry(theirs))
            .try_for_each(|(ours, theirs)| check_field_holds(ours, theirs)),
        (Dictionary(..), _) => check_field_holds(&unpacked(expected), found),
        (_, Dictionary(..)) => check_field_holds(expected, &unpacked(found)),
        (ours, theirs) => match item(ours).zip(item(theirs)) {
            Some((ours, theirs)) => check_field_holds(ours, theirs),
            None if widen(ours, theirs).is_some_and(|wide| is_same(&wide, ours)) => Ok(()),
            None => Err(mismatch(expected, found)),
        },
    }
}
