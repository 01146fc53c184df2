//! Dictionaries keep their type, order and unused values.

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::{
    Array, BooleanArray, Decimal128Array, DictionaryArray, FixedSizeBinaryArray, Float64Array,
    Int8Array, Int64Array, ListArray, StringArray, StringViewArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{Field, Schema};
use tailrace::{Format, WriteOptions};

use super::*;
use crate::support::write;

fn ordered(keys: impl Into<Int8Array>, values: ArrayRef) -> RecordBatch {
    let array = DictionaryArray::<Int8Type>::new(keys.into(), values);
    let field = Field::new("d", array.data_type().clone(), true).with_dict_is_ordered(true);
    RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![Arc::new(array)]).unwrap()
}

fn round_trip(written: &RecordBatch, options: ReadOptions) -> Vec<RecordBatch> {
    let file = write(
        Format::Parquet,
        &written.schema(),
        std::slice::from_ref(written),
        WriteOptions::new(),
    );
    let (schema, back) = read(file.unwrap(), options).unwrap();
    assert_eq!(schema, written.schema());
    assert_same_rows(&back, std::slice::from_ref(written));
    back
}

fn values(batch: &RecordBatch) -> &ArrayRef {
    batch.column(0).as_any_dictionary().values()
}

fn levels() -> ArrayRef {
    Arc::new(StringArray::from(vec!["low", "mid", "high"]))
}

#[test]
fn order_and_unused_values_survive_for_every_kind_of_value() {
    let kinds: [ArrayRef; 7] = [
        levels(),
        Arc::new(StringViewArray::from(vec![
            "a value that is not inline",
            "z",
            "",
        ])),
        Arc::new(Int64Array::from(vec![30, -10, 20])),
        Arc::new(Float64Array::from(vec![0.0, -0.0, -1.5])),
        Arc::new(
            Decimal128Array::from(vec![5, -5, 0])
                .with_precision_and_scale(30, 2)
                .unwrap(),
        ),
        Arc::new(
            FixedSizeBinaryArray::try_from_iter([b"zzz", b"aaa", b"mmm"].into_iter()).unwrap(),
        ),
        Arc::new(Int64Array::from_iter_values((0..128).rev())),
    ];
    for kind in kinds {
        let last = (kind.len() - 1) as i8;
        let back = round_trip(
            &ordered(vec![Some(last), Some(0), None, Some(last)], kind.clone()),
            ReadOptions::new(),
        );
        assert_eq!(values(&back[0]), &kind);
        assert_eq!(back[0].schema().field(0).dict_is_ordered(), Some(true));
    }
}

#[test]
fn the_batches_of_a_row_group_share_one_dictionary() {
    let back = round_trip(
        &ordered(vec![2, 0, 2], levels()),
        ReadOptions::new().batch_rows(1).views(true),
    );
    assert_eq!(back.len(), 3);
    assert!(
        back.iter()
            .all(|batch| Arc::ptr_eq(values(batch), values(&back[0])))
    );
}

#[test]
fn a_dictionary_inside_a_list_survives() {
    let (item, items) = ordered(vec![2, 0, 2], levels())
        .into_parts()
        .1
        .pop()
        .map(|items| (Field::new("item", items.data_type().clone(), true), items))
        .unwrap();
    let lists = ListArray::new(
        Arc::new(item.with_dict_is_ordered(true)),
        OffsetBuffer::from_lengths([2, 0, 1]),
        items,
        None,
    );
    let back = round_trip(&table([("l", Arc::new(lists))]), ReadOptions::new());
    let lists = back[0].column(0).as_list::<i32>();
    assert_eq!(lists.values().as_any_dictionary().values(), &levels());
    assert_eq!(lists.value_field().dict_is_ordered(), Some(true));
}

#[test]
fn a_key_of_a_null_value_is_a_null_row() {
    let back = round_trip(
        &ordered(
            vec![0, 1, 0],
            Arc::new(StringArray::from(vec![Some("a"), None])),
        ),
        ReadOptions::new(),
    );
    assert_eq!(back[0].column(0).null_count(), 1);
}

#[test]
fn booleans_come_back_as_a_dictionary() {
    let written = ordered(
        vec![Some(1), None, Some(0), Some(1)],
        Arc::new(BooleanArray::from(vec![false, true])),
    );
    assert_eq!(
        values(&round_trip(&written, ReadOptions::new())[0]).len(),
        2
    );
}

#[test]
fn plain_pages_may_follow_dictionary_pages() {
    let words: Vec<_> = (0..3000)
        .map(|row| (row % 11 > 0).then(|| format!("word number {}", row * 7 % 900)))
        .collect();
    let words = || words.iter().map(Option::as_deref);
    let as_dictionary: ArrayRef = Arc::new(words().collect::<DictionaryArray<Int32Type>>());
    for column in [as_dictionary, Arc::new(words().collect::<StringArray>())] {
        let written = [table([("w", column)])];
        let file = crate_file(
            &written,
            small_pages(50).set_dictionary_page_size_limit(2000),
        );
        let info = tailrace::blocking::inspect(file.clone(), ReadOptions::new()).unwrap();
        assert!(
            info.columns[0].uncompressed_bytes > Some(40_000),
            "the writer never left its dictionary"
        );
        for seed in 0..10 {
            assert_reads_as(&mut Rng::with_seed(seed), &file, &written);
        }
        if let Some(dictionary) = batches(file, ReadOptions::new())[0]
            .column(0)
            .as_any_dictionary_opt()
        {
            assert_eq!(dictionary.values().len(), 900);
        }
    }
}

#[test]
fn batches_end_before_their_values_outgrow_the_keys() {
    let batch = |first: usize| {
        let words =
            StringArray::from_iter_values((first..first + 100).map(|number| format!("v{number}")));
        ordered(
            (0..300).map(|row| (row % 100) as i8).collect::<Vec<_>>(),
            Arc::new(words),
        )
    };
    let written = [batch(0), batch(100), batch(200), batch(50)];
    let back = batches(crate_file(&written, small_pages(1000)), ReadOptions::new());
    assert_same_rows(&back, &written);
    assert!((3..8).contains(&back.len()), "{} batches", back.len());
}

#[test]
fn strings_are_whole_where_nulls_a_dictionary_and_plain_pages_follow_each_other() {
    let mut rng = Rng::with_seed(18);
    for longest in [3, 12, 30, 150] {
        let mut text = |distinct: usize| {
            let number = rng.usize(..distinct);
            let text = number.to_string().repeat(longest);
            (rng.u8(..5) > 0).then(|| text[..number % (longest + 1)].to_owned())
        };
        let mut values = vec![None; 300];
        values.extend((0..2000).map(|row| text(if row < 1000 { 9 } else { 1000 })));
        let strings = Arc::new(StringArray::from(values)) as ArrayRef;
        let binaries = arrow_cast::cast(&strings, &arrow_schema::DataType::LargeBinary).unwrap();
        let expected = [table([("strings", strings), ("binaries", binaries)])];
        for limit in [100 * longest, 1 << 20] {
            let file = crate_file(
                &expected,
                small_pages(100).set_dictionary_page_size_limit(limit),
            );
            assert_reads_as(&mut rng, &file, &expected);
        }
    }
}
