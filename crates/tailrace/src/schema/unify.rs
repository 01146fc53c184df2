//! Compares the fields of different files, and merges them without loss.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields};

use super::foreign_metadata::{self, ENUM_KEYS, SCALE_KEY};
use super::widen::{digits, is_same, widen};
use crate::array::types::{children, item, with_item};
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

fn has_order(field: &Field) -> bool {
    field.dict_is_ordered() == Some(true)
        || children(field.data_type())
            .into_iter()
            .any(|child| has_order(child))
}

fn unsorted() -> Error {
    error!(
        Schema,
        "a map with sorted keys is expected, and this file does not say that its keys are"
    )
}

fn is_either_null(a: &Field, b: &Field) -> bool {
    a.data_type().is_null() || b.data_type().is_null()
}

fn check_meaning(expected: &Field, found: &Field) -> Result<()> {
    if is_either_null(expected, found) {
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

/// How a file's fields must relate to those that are expected.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compatibility {
    /// The names, order and types agree. Formats differ in what they call a list's item, in
    /// nullability and in incidental metadata, so those may differ.
    Same,
    /// The expected fields hold every value of the file's fields of the same names.
    Holds,
    /// Some fields hold the values of both. They are matched by name, and keep the order of their
    /// first appearance.
    Merge,
}

impl Compatibility {
    /// The fields that the batches will have, which are the `expected` ones unless merging.
    pub(crate) fn reconcile(self, expected: &Fields, found: &Fields) -> Result<Fields> {
        // Equal fields may still differ in whether a dictionary is ordered.
        if self != Self::Holds
            && expected == found
            && !expected.iter().any(|field| has_order(field))
        {
            return Ok(expected.clone());
        }
        match self {
            Self::Same => Self::by_position(expected, found).map(|()| expected.clone()),
            Self::Holds | Self::Merge => self.by_name(expected, found),
        }
    }

    fn by_position(expected: &Fields, found: &Fields) -> Result<()> {
        for index in 0..expected.len().max(found.len()) {
            let has = |fields: &Fields, field: &Field| fields.find(field.name()).is_some();
            let (cause, field) = match (expected.get(index), found.get(index)) {
                (Some(ours), Some(theirs)) if ours.name() == theirs.name() => {
                    let checked = Self::Same.field(ours, theirs);
                    checked.map_err(|error| error.in_column(ours.name()))?;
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

    fn by_name(self, expected: &Fields, found: &Fields) -> Result<Fields> {
        let nullable = |field: &FieldRef| Field::clone(field).with_nullable(true);
        let added = if self == Self::Merge {
            let ours = positions(expected)?;
            Vec::from_iter(
                found
                    .iter()
                    .filter(|field| !ours.contains_key(field.name().as_str())),
            )
        } else {
            Vec::new()
        };
        let theirs = positions(found)?;
        let known = expected.iter().map(|ours| {
            let field = match theirs.get(ours.name().as_str()) {
                Some(index) => self.field(ours, &found[*index]),
                None if self == Self::Merge || ours.is_nullable() => Ok(nullable(ours)),
                None => Err(error!(
                    Schema,
                    "this file lacks the column, which is not nullable"
                )),
            };
            field.map_err(|error| error.in_column(ours.name()))
        });
        known
            .chain(added.into_iter().map(|field| Ok(nullable(field))))
            .collect()
    }

    fn field(self, expected: &Field, found: &Field) -> Result<Field> {
        check_meaning(expected, found)?;
        let (extension, enum_key) = match self {
            Self::Same => (None, unshared_enum(expected, found)),
            Self::Holds => (
                expected.extension_type_name(),
                foreign_metadata::differing(expected, found, ENUM_KEYS),
            ),
            Self::Merge => (
                expected
                    .extension_type_name()
                    .or(found.extension_type_name()),
                None,
            ),
        };
        // An extension type is defined on its storage type, so that cannot widen.
        if let Some(name) = extension.filter(|_| !is_either_null(expected, found)) {
            let advice = format!("; the extension type `{name}` cannot be widened");
            Self::Same
                .field(expected, found)
                .map_err(|error| error.adding(&advice))?;
        }
        if let Some(key) = enum_key {
            return Err(other_metadata(key));
        }
        let (ours, theirs) = (expected.data_type(), found.data_type());
        let loses_order =
            expected.dict_is_ordered() == Some(true) && found.dict_is_ordered() != Some(true);
        if loses_order && self != Self::Merge && !theirs.is_null() {
            return Err(error!(
                Schema,
                "an ordered dictionary is expected, and this file's values have no order"
            ));
        }
        let is_dictionary = |of: &DataType| matches!(of, DataType::Dictionary(..));
        if self == Self::Holds && (is_dictionary(ours) || is_dictionary(theirs)) {
            // The field's metadata describes the dictionary's values.
            self.field(&unpacked(expected), &unpacked(found))?;
            return Ok(expected.clone());
        }
        match (self.data_type(ours, theirs)?, self) {
            (Some(merged), Self::Merge) => Ok(merged_field(expected, found, merged)),
            (Some(_), _) => Ok(expected.clone()),
            (None, Self::Merge) => Err(error!(
                Schema,
                "this file has {theirs}, and no type holds both that and {ours} without loss"
            )),
            (None, _) => Err(error!(
                Schema,
                "this file has {theirs} where {ours} is expected"
            )),
        }
    }

    /// `None` if the two types themselves do not fit. A fault further down is an error.
    fn data_type(self, ours: &DataType, theirs: &DataType) -> Result<Option<DataType>> {
        use DataType::*;
        let may_widen = self != Self::Same;
        Ok(match (ours, theirs) {
            (_, Null) if may_widen => Some(ours.clone()),
            (Null, _) if self == Self::Merge => Some(theirs.clone()),
            (Struct(ours), Struct(theirs)) => Some(Struct(self.reconcile(ours, theirs)?)),
            (Map(_, true), Map(_, false)) if self != Self::Merge => return Err(unsorted()),
            (Map(ours, is_ours_sorted), Map(theirs, is_theirs_sorted)) => {
                let pairs = entry(ours).iter().zip(entry(theirs));
                let fields = pairs.map(|(ours, theirs)| self.field(ours, theirs));
                let entries =
                    Field::clone(ours).with_data_type(Struct(fields.collect::<Result<_>>()?));
                Some(Map(Arc::new(entries), *is_ours_sorted && *is_theirs_sorted))
            }
            (Dictionary(our_keys, ours), Dictionary(their_keys, theirs)) if may_widen => {
                let keys = widen(our_keys, their_keys).filter(DataType::is_integer);
                let values = self.data_type(ours, theirs)?;
                values.map(|values| Dictionary(Box::new(keys.unwrap_or(Int64)), Box::new(values)))
            }
            (Dictionary(_, values), _) if may_widen => self.data_type(values, theirs)?,
            (_, Dictionary(_, values)) if may_widen => self.data_type(ours, values)?,
            _ => match item(ours).zip(item(theirs)) {
                Some((our_item, their_item))
                    if may_widen || with_item(theirs, Arc::clone(our_item)) == *ours =>
                {
                    Some(merged_list(
                        ours,
                        theirs,
                        self.field(our_item, their_item)?.into(),
                    ))
                }
                _ => self.leaf_type(ours, theirs),
            },
        })
    }

    fn leaf_type(self, ours: &DataType, theirs: &DataType) -> Option<DataType> {
        use DataType::*;
        let fits = match (self, ours, theirs) {
            (Self::Merge, ..) => return widen(ours, theirs),
            (Self::Same, ..) => is_same(ours, theirs),
            (Self::Holds, Utf8 | LargeUtf8 | Utf8View, Utf8 | LargeUtf8 | Utf8View) => true,
            (Self::Holds, Binary | LargeBinary | BinaryView, Binary | LargeBinary | BinaryView) => {
                true
            }
            (Self::Holds, ..) => widen(ours, theirs).is_some_and(|wide| is_same(&wide, ours)),
        };
        fits.then(|| ours.clone())
    }
}

/// A kind of list that holds both kinds.
fn merged_list(a: &DataType, b: &DataType, item: FieldRef) -> DataType {
    use DataType::*;
    match (
        with_item(a, Arc::clone(&item)),
        with_item(b, Arc::clone(&item)),
    ) {
        (a, b) if a == b => a,
        (LargeList(_) | LargeListView(_), _) | (_, LargeList(_) | LargeListView(_)) => {
            LargeList(item)
        }
        _ => List(item),
    }
}

fn merged_field(earlier: &Field, found: &Field, merged: DataType) -> Field {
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
    let is_ordered =
        |field: &Field| field.dict_is_ordered() == Some(true) || field.data_type().is_null();
    field
        .with_nullable(nullable)
        .with_dict_is_ordered(is_ordered(earlier) && is_ordered(found))
}
