//! Compares the schema conversion with that of the `parquet` crate.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, IntervalUnit, Schema};
use bytes::Bytes;
use fastrand::Rng;
use parquet::arrow::{encode_arrow_schema, parquet_to_arrow_schema};
use parquet::basic::{self, ConvertedType, Repetition};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::printer::print_schema;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::arrow_hint::encode_schema;
use super::to_arrow::{FieldNode, fields_of, to_arrow_fields};
use crate::array::types::{children, map_schema};
use crate::error::Result;
use crate::format::parquet::metadata::enums;
use crate::format::parquet::metadata::footer::Footer;
use crate::format::parquet::metadata::footer_builder::{FooterBuilder, FooterTemplate};
use crate::format::parquet::metadata::schema_element::{EncodedSchema, SchemaElement};
use crate::format::parquet::metadata::types::{
    ColumnType, LogicalType, PhysicalType, TimeResolution,
};
use crate::settings::limits::Limits;

/// The encoded `FileMetaData` at the end of `file`.
fn footer_of(file: &[u8]) -> Bytes {
    let (rest, trailer) = file.split_last_chunk::<8>().unwrap();
    let len = u32::from_le_bytes(*trailer.first_chunk().unwrap()) as usize;
    Bytes::copy_from_slice(&rest[rest.len() - len..])
}

fn convert(footer: &Bytes) -> Result<Vec<FieldNode>> {
    to_arrow_fields(&Footer::decode(footer, 0, 0, &Limits::default())?.schema)
}

fn count_leaves(data_type: &DataType) -> usize {
    let children = children(data_type);
    let leaves = children.iter().map(|child| count_leaves(child.data_type()));
    leaves.sum::<usize>().max(1)
}

/// The fields that arrow-rs gives. `None` if it fails, or if it drops a map that has columns.
fn their_fields(schema: &SchemaDescriptor) -> Option<Fields> {
    let enums = schema
        .columns()
        .iter()
        .map(|column| column.converted_type() == ConvertedType::ENUM);
    let enums = std::cell::RefCell::new(enums);
    // arrow-rs gives an enum as bytes.
    let enum_as_text = |field: Field| match children(field.data_type()).is_empty()
        && enums.borrow_mut().next() == Some(true)
    {
        true => field.with_data_type(DataType::Utf8),
        false => field,
    };
    let fields = map_schema(&parquet_to_arrow_schema(schema, None).ok()?, &enum_as_text).fields;
    let leaves = fields.iter().map(|field| count_leaves(field.data_type()));
    (leaves.sum::<usize>() == schema.num_columns()).then_some(fields)
}

/// Has the `parquet` crate write a file with these fields, and checks that both convert its schema
/// alike. Gives whether they accept it.
fn assert_converts_alike(fields: Vec<TypePtr>) -> bool {
    let root = Type::group_type_builder("root").with_fields(fields);
    let root = Arc::new(root.build().unwrap());
    let mut printed = Vec::new();
    print_schema(&mut printed, &root);
    let printed = String::from_utf8(printed).unwrap();
    let writer = SerializedFileWriter::new(Vec::new(), Arc::clone(&root), Arc::default());
    let ours = convert(&footer_of(&writer.unwrap().into_inner().unwrap())).ok();

    let schema = SchemaDescriptor::new(root);
    assert_eq!(
        ours.as_deref().map(fields_of),
        their_fields(&schema),
        "{printed}"
    );
    let mut next_column = 0;
    for node in ours.iter().flatten() {
        node.for_each_leaf(&mut |leaf| {
            let column = schema.column(next_column);
            let levels = leaf.level_info;
            assert_eq!(leaf.column, next_column, "{printed}");
            assert_eq!(
                levels.def_level,
                column.max_def_level() as usize,
                "{printed}"
            );
            assert_eq!(
                levels.rep_level,
                column.max_rep_level() as usize,
                "{printed}"
            );
            assert_eq!(
                levels.repeated_ancestor_def_level,
                column.repeated_ancestor_def_level() as usize,
                "{printed}"
            );
            next_column += 1;
        });
    }
    ours.is_some()
}

/// A field whose nesting is standard, legacy or invalid. Its parent is annotated as `parent`.
fn random_field(rng: &mut Rng, parent: ConvertedType, depth: usize) -> TypePtr {
    use ConvertedType::{LIST, MAP, MAP_KEY_VALUE, NONE};
    let name = rng.choice(["a", "a_tuple", "array", "list"]).unwrap();
    let field_id = rng.bool().then(|| rng.i32(-1..100));
    let repetition = if parent != NONE && rng.u8(..10) > 0 {
        Repetition::REPEATED
    } else {
        let choices = [Repetition::OPTIONAL, Repetition::REQUIRED].repeat(2);
        rng.choice([&choices[..], &[Repetition::REPEATED]].concat())
            .unwrap()
    };
    // arrow-rs panics on a map whose child is no group.
    let is_in_map = matches!(parent, MAP | MAP_KEY_VALUE);
    if !is_in_map && (depth == 0 || rng.u8(..4) == 0) {
        let leaf = Type::primitive_type_builder(name, basic::Type::INT32);
        return Arc::new(
            leaf.with_repetition(repetition)
                .with_id(field_id)
                .build()
                .unwrap(),
        );
    }
    let annotation = if depth == 0 {
        NONE
    } else {
        rng.choice([NONE, NONE, NONE, LIST, LIST, MAP, MAP_KEY_VALUE])
            .unwrap()
    };
    let count = if annotation != NONE && parent == NONE && rng.u8(..10) > 0 {
        1
    } else {
        rng.choice([0, 1, 1, 1, 1, 2, 2, 2, 2, 3]).unwrap()
    };
    let logical = match annotation {
        LIST if rng.bool() => Some(basic::LogicalType::List),
        MAP if rng.bool() => Some(basic::LogicalType::Map),
        _ => None,
    };
    // A repeated group's annotation says nothing about its children, if its parent is a map.
    let inside = if is_in_map && repetition == Repetition::REPEATED {
        NONE
    } else {
        annotation
    };
    let fields: Vec<_> = (0..count)
        .map(|_| random_field(rng, inside, depth.saturating_sub(1)))
        .collect();
    // arrow-rs does not know that a repeated group can itself be a map.
    let has_entries =
        matches!(&fields[..], [only] if only.get_basic_info().repetition() == Repetition::REPEATED);
    let is_repeated_map = repetition == Repetition::REPEATED
        && has_entries
        && matches!(annotation, MAP | MAP_KEY_VALUE);
    let (annotation, logical) = if is_repeated_map {
        (NONE, None)
    } else {
        (annotation, logical)
    };
    let group = Type::group_type_builder(name)
        .with_repetition(repetition)
        .with_id(field_id)
        .with_converted_type(annotation)
        .with_logical_type(logical)
        .with_fields(fields);
    Arc::new(group.build().unwrap())
}

#[test]
fn random_nesting_converts_as_in_arrow_rs() {
    const CASES: usize = 4000;
    let mut rng = Rng::with_seed(1);
    let accepted = (0..CASES)
        .filter(|_| {
            let depth = rng.usize(1..=4);
            assert_converts_alike(vec![random_field(&mut rng, ConvertedType::NONE, depth)])
        })
        .count();
    assert!(
        (CASES / 2..CASES * 9 / 10).contains(&accepted),
        "{accepted}"
    );
}

#[test]
fn converted_types_alone_convert_as_in_arrow_rs() {
    let mut accepted = 0;
    for physical in basic::Type::VARIANTS {
        for converted in ConvertedType::VARIANTS {
            let leaf = Type::primitive_type_builder("a", *physical)
                .with_converted_type(*converted)
                .with_length(5)
                .with_precision(9)
                .with_scale(2);
            if let Ok(leaf) = leaf.build() {
                accepted += usize::from(assert_converts_alike(vec![Arc::new(leaf)]));
            }
        }
    }
    // 8 physical types without annotation, 4 that hold decimals, and 17 other converted types.
    assert_eq!(accepted, 29);
}

/// Every logical type, with parameters at and beyond their limits.
fn logical_types() -> Vec<LogicalType> {
    use LogicalType as L;
    let mut types = vec![
        L::String,
        L::Map,
        L::List,
        L::Enum,
        L::Date,
        L::Interval,
        L::Null,
    ];
    types.extend([L::Json, L::Bson, L::Uuid, L::Float16]);
    for bit_width in [8, 16, 32, 64] {
        types.extend([L::signed(bit_width), L::unsigned(bit_width)]);
    }
    for unit in [
        TimeResolution::Millis,
        TimeResolution::Micros,
        TimeResolution::Nanos,
    ] {
        for is_adjusted_to_utc in [false, true] {
            types.push(L::Time {
                unit,
                is_adjusted_to_utc,
            });
            types.push(L::Timestamp {
                unit,
                is_adjusted_to_utc,
            });
        }
    }
    for precision in 0..=76 {
        let scales = [-1, 0, precision, precision + 1];
        types.extend(scales.map(|scale| L::Decimal { precision, scale }));
    }
    types
}

fn footer_with_column(column_type: &ColumnType) -> Bytes {
    let mut leaf = SchemaElement::leaf("a", column_type);
    leaf.repetition = Some(enums::Repetition::OPTIONAL);
    let mut schema = EncodedSchema::default();
    schema.push(&SchemaElement::group("root", 1, None));
    schema.push(&leaf);
    let template = FooterTemplate {
        version: 2,
        schema,
        key_value_metadata: Vec::new(),
        sorting_columns: Vec::new(),
    };
    footer_of(
        &FooterBuilder::default()
            .finish(&template, 0)
            .unwrap()
            .concat(),
    )
}

#[test]
fn each_logical_type_annotates_the_same_physical_types_as_in_arrow_rs() {
    use PhysicalType as P;
    let simple = [
        P::Boolean,
        P::Int32,
        P::Int64,
        P::Int96,
        P::Float,
        P::Double,
        P::ByteArray,
    ];
    let mut accepted = 0;
    for physical in simple.into_iter().chain((1..=33).map(P::FixedLenByteArray)) {
        for logical in logical_types() {
            let column_type = ColumnType {
                physical,
                logical: Some(logical),
            };
            let footer = footer_with_column(&column_type);
            let theirs = ParquetMetaDataReader::decode_schema(&footer).ok();
            let expected = theirs.and_then(|schema| their_fields(&schema));
            let expected = expected.map(|fields| match fields[0].data_type() {
                // arrow-rs picks a unit that drops the months.
                DataType::Interval(_) => DataType::Interval(IntervalUnit::MonthDayNano),
                other => other.clone(),
            });
            let ours = convert(&footer).ok();
            let ours = ours.map(|nodes| nodes[0].field.data_type().clone());
            assert_eq!(ours, expected, "{column_type:?}");
            accepted += usize::from(ours.is_some());
        }
    }
    assert!(accepted > 2000, "{accepted}");
}

#[test]
fn the_stored_arrow_schema_has_the_bytes_that_arrow_rs_gives_it() {
    let dictionary = Field::new_dictionary("d", DataType::Int8, DataType::Utf8, true);
    let list = Field::new_list("l", dictionary.clone(), false);
    for fields in [vec![], vec![dictionary.clone()], vec![dictionary, list]] {
        let mut schema = Schema::new(fields);
        assert_eq!(encode_schema(&schema), encode_arrow_schema(&schema));
        schema.metadata.insert("key", "value");
        assert_eq!(encode_schema(&schema), encode_arrow_schema(&schema));
    }
}
