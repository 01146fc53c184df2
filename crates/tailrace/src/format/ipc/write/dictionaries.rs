//! The dictionaries of a schema, and how each is written.

use arrow_schema::{DataType, FieldRef, Schema};

use crate::array::types::children;
use crate::format::ipc::options::IpcWriteOptions;

pub(super) struct DictionaryPlan {
    /// Its column, for errors.
    pub(super) path: String,
    pub(super) value_type: DataType,
    pub(super) is_ordered: bool,
    pub(super) drops_unused: bool,
    /// Whether equal values may merge, and the values need not stay in memory.
    pub(super) may_spill: bool,
}

/// In the order of their ids.
pub(super) fn plan_dictionaries(
    schema: &Schema,
    options: &IpcWriteOptions,
    keeps_unused: bool,
) -> Vec<DictionaryPlan> {
    let mut plans = Vec::new();
    for field in schema.fields() {
        add(field, field.name(), options, &mut plans);
    }
    plans
        .iter_mut()
        .for_each(|plan| plan.drops_unused &= !keeps_unused);
    plans
}

fn add(field: &FieldRef, path: &str, options: &IpcWriteOptions, plans: &mut Vec<DictionaryPlan>) {
    for child in children(field.data_type()) {
        add(child, &format!("{path}.{}", child.name()), options, plans);
    }
    if let DataType::Dictionary(_, values) = field.data_type() {
        plans.push(DictionaryPlan {
            path: path.to_owned(),
            value_type: DataType::clone(values),
            is_ordered: field.dict_is_ordered() == Some(true),
            drops_unused: options.drops_unused(field),
            may_spill: options.drops_unused(field),
        });
    }
}
