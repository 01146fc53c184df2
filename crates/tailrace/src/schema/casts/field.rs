//! The field that a cast gives, and whether the cast is possible at all.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef};

use super::leaf;
use crate::array::types::{item, value_type, with_item, with_values};
use crate::error::{Error, Result, error};
use crate::schema::column_path::children;
use crate::schema::foreign_metadata::{ADJUSTED_KEY, describes_type, without_extension};
use crate::schema::type_name::{shown_children, type_name};
use crate::schema::unify::{entry, unpacked};

pub(crate) const UUID_EXTENSION: &str = "arrow.uuid";

/// `siblings`, with the field at `path` given the type of `to`.
pub(super) fn replace(siblings: &[FieldRef], path: &[usize], to: &Field) -> Vec<FieldRef> {
    let mut siblings = siblings.to_vec();
    let old = siblings[path[0]].as_ref();
    let new = if path.len() == 1 {
        let is_nullable =
            old.is_nullable() || old.data_type().is_null() || to.data_type().is_null();
        let to = to.clone().with_name(old.name());
        retyped(old, &to.with_nullable(is_nullable))
    } else {
        let mut below = replace(children(old), &path[1..], to);
        let data_type = match old.data_type() {
            DataType::Struct(_) => DataType::Struct(below.into()),
            list => with_item(list, below.remove(0)),
        };
        match data_type == *old.data_type() {
            true => old.clone(),
            false => without_extension(old.clone()).with_data_type(data_type),
        }
    };
    siblings[path[0]] = Arc::new(new);
    siblings
}

/// `to`, with the metadata of `from` that stays true, at every depth.
fn retyped(from: &Field, to: &Field) -> Field {
    use DataType::*;
    let pair = |from: &FieldRef, to: &FieldRef| Arc::new(retyped(from, to));
    let values = match (value_type(from.data_type()), value_type(to.data_type())) {
        (Struct(found), Struct(wanted)) => {
            let member = |to: &FieldRef| match found.find(to.name()) {
                Some((_, from)) => pair(from, to),
                None => Arc::clone(to),
            };
            Struct(wanted.iter().map(member).collect())
        }
        (Map(found, _), Map(wanted, is_sorted)) => {
            let both = entry(found).iter().zip(entry(wanted));
            let members = Struct(both.map(|(from, to)| pair(from, to)).collect());
            Map(
                Field::clone(wanted).with_data_type(members).into(),
                *is_sorted,
            )
        }
        (found, wanted) => match item(found).zip(item(wanted)) {
            Some((from, to)) => with_item(wanted, pair(from, to)),
            None => wanted.clone(),
        },
    };
    let data_type = with_values(to.data_type(), values);
    if data_type == *from.data_type() && to.extension_type_name().is_none() {
        let same = from.clone().with_name(to.name());
        return same.with_nullable(to.is_nullable());
    }
    let stays_time = matches!(value_type(&data_type), Time32(_) | Time64(_));
    let mut field = to.clone().with_data_type(data_type);
    for (key, value) in from.metadata() {
        let is_true = !describes_type(key) || (stays_time && key == ADJUSTED_KEY);
        if is_true && !field.metadata().contains_key(key) {
            field.metadata_mut().insert(key, value);
        }
    }
    field
}

/// Fails if `to` claims something of its values that no cast checks.
pub(super) fn check_target(to: &Field) -> Result<()> {
    if let Some(name) = to
        .extension_type_name()
        .filter(|name| *name != UUID_EXTENSION)
    {
        return Err(error!(
            Usage,
            "nothing can be cast to the extension type `{name}`; cast to its storage type"
        ));
    } else if to.dict_is_ordered() == Some(true) {
        return Err(error!(Usage, "a cast cannot order a dictionary"));
    }
    let mut below = shown_children(to.data_type()).into_iter();
    below.try_for_each(check_target)
}

/// Fails if the two types alone show that the cast cannot be exact.
pub(super) fn check(from: &Field, to: &Field) -> Result<()> {
    use DataType::*;
    match (from.data_type(), to.data_type()) {
        (found, wanted) if found == wanted || found.is_null() => Ok(()),
        (Dictionary(..), Dictionary(..)) => check(&unpacked(from), &unpacked(to)),
        (Dictionary(..) | RunEndEncoded(..), _) => check(&unpacked(from), to),
        (_, Dictionary(_, values)) if values.is_nested() => Err(refusal(from, to, "")),
        (_, Dictionary(..) | RunEndEncoded(..)) => check(from, &unpacked(to)),
        (Struct(found), Struct(wanted)) => found.iter().try_for_each(|member| {
            let name = member.name();
            match wanted.find(name) {
                Some((_, wanted)) => check(member, wanted).map_err(|error| error.in_column(name)),
                None => Err(refusal(from, to, &format!(": it would lose `{name}`"))),
            }
        }),
        (Map(_, false), Map(_, true)) => Err(refusal(from, to, ": its keys may not be sorted")),
        (Map(found, _), Map(wanted, _)) => {
            let mut both = entry(found).iter().zip(entry(wanted));
            both.try_for_each(|(from, to)| check(from, to))
        }
        (found, wanted) => match item(found).zip(item(wanted)) {
            Some((from, to)) => check(from, to),
            None => leaf::check(from, wanted).map_err(|why| refusal(from, to, why)),
        },
    }
}

fn refusal(from: &Field, to: &Field, why: &str) -> Error {
    let [from, to] = [from, to].map(|field| type_name(field.data_type()));
    error!(Schema, "{from} cannot be cast to {to}{why}")
}
