//! Unions that arrow-rs calls equal, but whose layouts in the C data interface differ.

use std::sync::Arc;

use tailrace_stream::arrow_array::types::Int32Type;
use tailrace_stream::arrow_array::{
    ArrayRef, DictionaryArray, FixedSizeListArray, Int8Array, Int32Array, Int64Array,
    LargeListViewArray, ListViewArray, RecordBatch, RunArray, StructArray, UnionArray,
    new_null_array,
};
use tailrace_stream::arrow_schema::{DataType, Field, FieldRef};

use crate::ffi::through_both;

fn field_for(name: &str, array: &ArrayRef) -> FieldRef {
    Arc::new(Field::new(name, array.data_type().clone(), true))
}

/// A dense union of one row, which has type id 0. `children` need not match `declared`.
fn union(declared: &[(i8, ArrayRef)], children: Vec<ArrayRef>) -> ArrayRef {
    let fields = declared.iter();
    let fields = fields.map(|(id, like)| (*id, field_for(&format!("f{id}"), like)));
    let offsets = Some(vec![0].into());
    Arc::new(UnionArray::try_new(fields.collect(), vec![0].into(), offsets, children).unwrap())
}

fn valid_union(members: &[(i8, ArrayRef)]) -> ArrayRef {
    let children = members.iter().map(|(_, child)| child.clone());
    union(members, children.collect())
}

fn narrow() -> ArrayRef {
    Arc::new(Int8Array::from(vec![1]))
}

fn wide() -> ArrayRef {
    Arc::new(Int64Array::from(vec![2]))
}

/// Ways to nest an array of one row.
const PARENTS: [fn(ArrayRef) -> ArrayRef; 8] = [
    |child| child,
    |child| Arc::new(StructArray::from(vec![(field_for("a", &child), child)])),
    |child| {
        Arc::new(FixedSizeListArray::new(
            field_for("item", &child),
            1,
            child,
            None,
        ))
    },
    |child| {
        let item = field_for("item", &child);
        Arc::new(ListViewArray::new(
            item,
            vec![0].into(),
            vec![1].into(),
            child,
            None,
        ))
    },
    |child| {
        let item = field_for("item", &child);
        Arc::new(LargeListViewArray::new(
            item,
            vec![0].into(),
            vec![1].into(),
            child,
            None,
        ))
    },
    |child| Arc::new(DictionaryArray::new(Int32Array::from(vec![0]), child)),
    |child| Arc::new(RunArray::<Int32Type>::try_new(&vec![1].into(), &child).unwrap()),
    |child| valid_union(&[(0, child)]),
];

fn batch(column: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([("u", column, true)]).unwrap()
}

/// Sends `good` and then `bad` under the schema of `good`. Only the first may arrive.
#[track_caller]
fn assert_refused(good: ArrayRef, bad: ArrayRef) {
    assert!(good.data_type().equals_datatype(bad.data_type()));
    let good = batch(good);
    let items = || vec![Ok(good.clone()), Ok(batch(bad.clone()))];
    for items in through_both(good.schema(), items) {
        let [Ok(first), Err(error)] = &items[..] else {
            panic!("{} was not refused", bad.data_type());
        };
        assert_eq!(format!("{first:?}"), format!("{good:?}"));
        assert!(error.to_string().contains("column \"u\""), "{error}");
    }
}

fn assert_refused_at_any_depth(good: &ArrayRef, bad: &ArrayRef) {
    for outer in PARENTS {
        for inner in PARENTS {
            let nest = |array: &ArrayRef| outer(inner(array.clone()));
            assert_refused(nest(good), nest(bad));
        }
    }
}

#[test]
fn a_union_with_its_fields_in_another_order_is_refused() {
    let good = valid_union(&[(1, wide()), (0, narrow())]);
    let bad = valid_union(&[(0, narrow()), (1, wide())]);
    assert_refused_at_any_depth(&good, &bad);

    let parents: [fn(FieldRef) -> DataType; 3] = [DataType::List, DataType::LargeList, |value| {
        let key = Arc::new(Field::new("key", DataType::Int32, false));
        Field::new_map("map", "entries", key, value, false, true)
            .data_type()
            .clone()
    }];
    for parent in parents {
        let nest = |array| new_null_array(&parent(field_for("item", array)), 1);
        assert_refused(nest(&good), nest(&bad));
    }
}

#[test]
fn a_union_whose_child_does_not_have_its_fields_type_is_refused() {
    let declared = [(0, wide())];
    assert_refused_at_any_depth(&valid_union(&declared), &union(&declared, vec![narrow()]));
}

#[test]
fn nested_names_may_differ_from_the_schemas() {
    let named = |name| {
        let child = valid_union(&[(1, wide()), (0, narrow())]);
        batch(Arc::new(StructArray::from(vec![(
            field_for(name, &child),
            child,
        )])))
    };
    for items in through_both(named("a").schema(), || vec![Ok(named("b"))]) {
        assert!(matches!(&items[..], [Ok(arrived)] if *arrived == named("a")));
    }
}
