//! Casts and the names of types, on arrays of every type and layout.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;
use fastrand::Rng;
use tailrace::frontend::{SchemaRecord, parse_type, type_name};
use tailrace::{ErrorKind, Format, ReadOptions, Result, blocking, push};

use crate::support::compare::assert_same_rows;
use crate::support::random;
use crate::support::tables::{batches, grouped_file};

fn cast(batch: &RecordBatch, to: &DataType) -> Result<Vec<RecordBatch>> {
    let file = grouped_file(Format::IpcStream, std::slice::from_ref(batch));
    let batches = blocking::Reader::open(file, ReadOptions::new().cast("x", to.clone()))?;
    batches.map(|batch| Ok(batch?)).collect()
}

#[test]
fn a_schema_comes_back_from_its_names_and_its_json() {
    for seed in 0..500 {
        let schema = random::schema(&mut Rng::with_seed(seed), &|_| true);
        for field in schema.fields() {
            let name = type_name(field.data_type());
            assert_eq!(type_name(parse_type(&name).unwrap().data_type()), name);
        }
        let json = serde_json::to_string(&SchemaRecord::new(&schema)).unwrap();
        let record: SchemaRecord = serde_json::from_str(&json).unwrap();
        let again = SchemaRecord::new(&record.to_schema().unwrap());
        assert_eq!(serde_json::to_string(&again).unwrap(), json);
    }
}

#[test]
fn members_may_have_any_name_in_json() {
    let members = ["a: b", " c, d>", ""].map(|name| Field::new(name, DataType::Int8, false));
    let item = Field::new_struct("item", members.to_vec(), true);
    let schema = Schema::new(vec![Field::new_list("x", item, true)]);
    assert_eq!(SchemaRecord::new(&schema).to_schema().unwrap(), schema);
}

/// Floats are left out of the sources, since text has one NaN and an integer one zero.
#[test]
fn a_cast_that_succeeds_can_be_undone() {
    let mut undone = 0;
    for seed in 0..6000 {
        let rng = &mut Rng::with_seed(seed);
        let depth = usize::from(seed % 4 == 0);
        let from = random::field(rng, "x", depth, &|it| !it.is_floating());
        let to = random::field(rng, "x", depth, &|_| true);
        let batch = random::batch(rng, &Arc::new(Schema::new(vec![from.clone()])), 2);
        match cast(&batch, to.data_type()) {
            Ok(_) if from.data_type().is_nested() => {}
            // Text has many spellings of one value.
            Ok(_) if type_name(from.data_type()).contains("string") => {}
            Ok(there) => {
                let back = there.iter().map(|it| cast(it, from.data_type()));
                let back = back.collect::<Result<Vec<_>>>();
                // Null can be cast to more types than can be cast to it.
                if !from.data_type().is_null() && batch.column(0).logical_null_count() < 2 {
                    let back = back.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
                    assert_same_rows(&back.concat(), &[batch]);
                    undone += 1;
                }
            }
            Err(error) if error.kind() == ErrorKind::Value => {
                assert!(
                    error.to_string().contains("cannot be cast") || to.data_type().is_nested(),
                    "seed {seed}: {error}"
                );
            }
            Err(error) => assert!(
                matches!(error.kind(), ErrorKind::Schema | ErrorKind::Usage),
                "seed {seed}: {error:?}"
            ),
        }
    }
    assert!(undone > 300, "{undone}");
}

#[test]
fn every_type_can_be_cast_to_its_own_name() {
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let from = random::field(rng, "x", 3, &|it| !matches!(it, DataType::Union(..)));
        let to = parse_type(&type_name(from.data_type())).unwrap();
        let batch = random::batch(rng, &Arc::new(Schema::new(vec![from])), 20);
        let cast = cast(&batch, to.data_type());
        assert_same_rows(
            &cast.unwrap_or_else(|error| panic!("seed {seed}: {error}")),
            &[batch],
        );
    }
}

#[test]
fn a_push_decoder_refuses_a_cast_that_would_change_its_batches() {
    let file = grouped_file(Format::IpcStream, &batches(1, 10));
    let first_step = |to| {
        let mut decoder = push::Decoder::new(ReadOptions::new().cast("id", to));
        decoder.push(Bytes::clone(&file));
        decoder.step()
    };
    assert!(matches!(
        first_step(DataType::Int64),
        Ok(push::Event::Schema(_))
    ));
    assert_eq!(
        first_step(DataType::Utf8).unwrap_err().kind(),
        ErrorKind::Usage
    );
}
