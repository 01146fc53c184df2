//! Unions as structs with one member set, which is how Spark reads Avro's and how Parquet can hold them.
//!
//! Under [`UNION_KEY`], a field that stands for a union lists its branches as JSON: `null`, the names of
//! its members, or [`OWN_TYPE`] and the narrower Avro type that it includes.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, StructArray, UInt32Array, UnionArray, new_null_array};
use arrow_schema::{DataType, Field, Fields};
use arrow_select::take::take;
use serde_json::json;

use super::convert::convert;
use super::foreign_metadata::UNION_KEY;
use crate::array::types::value_type;
use crate::error::Result;

/// The branch that has the field's own type.
pub(crate) const OWN_TYPE: &str = "*";

pub(crate) fn branches_of(field: &Field) -> Option<Vec<String>> {
    serde_json::from_str(field.metadata().get(UNION_KEY)?).ok()
}

/// The members of a struct that stands for a union.
pub(crate) fn members_of(field: &Field) -> Option<&Fields> {
    let (DataType::Struct(members), branches) =
        (value_type(field.data_type()), branches_of(field)?)
    else {
        return None;
    };
    let names = branches.iter().filter(|branch| *branch != "null");
    names
        .eq(members.iter().map(|member| member.name()))
        .then_some(members)
}

fn is_null(branch: &Field) -> bool {
    value_type(branch.data_type()).is_null()
}

/// `field` itself, unless it is a union.
pub(crate) fn as_struct(field: Field) -> Field {
    let DataType::Union(branches, _) = value_type(field.data_type()) else {
        return field;
    };
    let (mut names, mut members) = (Vec::new(), Vec::new());
    for (_, branch) in branches.iter() {
        let name = if is_null(branch) {
            "null".to_owned()
        } else {
            format!("member{}", members.len())
        };
        if !is_null(branch) {
            members.push(Field::clone(branch).with_name(&name).with_nullable(true));
        }
        names.push(name);
    }
    let nullable = field.is_nullable()
        || branches
            .iter()
            .any(|(_, it)| it.is_nullable() || is_null(it));
    if members.is_empty() {
        return field.with_data_type(DataType::Null).with_nullable(true);
    }
    let mut field = field
        .with_data_type(DataType::Struct(members.into()))
        .with_nullable(nullable);
    field
        .metadata_mut()
        .insert(UNION_KEY, json!(names).to_string());
    field
}

/// The rows of `union` in the `members` that [`as_struct`] gave.
pub(super) fn to_struct(union: &UnionArray, members: &Fields) -> Result<ArrayRef> {
    let branches = union.fields().iter().filter(|(_, branch)| !is_null(branch));
    let columns = branches.zip(members).map(|((id, branch), member)| {
        let values = convert(union.child(id), branch, member)?;
        if values.is_empty() {
            return Ok(new_null_array(member.data_type(), union.len()));
        }
        let rows = (0..union.len())
            .map(|row| (union.type_id(row) == id).then(|| union.value_offset(row) as u32));
        Ok(take(&values, &UInt32Array::from_iter(rows), None)?)
    });
    let columns = columns.collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new(
        members.clone(),
        columns,
        union.logical_nulls(),
    )?))
}
