//! The parsers against the `csv` crate and serde_json, wherever a chunk ends.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, UInt64Type};
use arrow_schema::{DataType, Field};
use fastrand::Rng;
use serde_json::{Value, json};
use tailrace::Budget;
use tailrace::push::{Decoder, Event};

use super::*;
use crate::support::corpus_directory;

/// The size of a file's first chunk.
const CHUNK: usize = 64 << 10;

fn random_text(random: &mut Rng) -> String {
    let pieces = [
        "a",
        "bc",
        " ",
        ",",
        ";",
        "\"",
        "\n",
        "\r",
        "\r\n",
        "é",
        "😀",
        "\\",
        "{",
        "}",
        "]",
        "0123456789abcdef",
    ];
    (0..random.usize(..6))
        .map(|_| pieces[random.usize(..pieces.len())])
        .collect()
}

/// Rows of three fields, with stray quotes and every line end.
fn random_csv(random: &mut Rng, rows: usize) -> String {
    let mut text = String::new();
    for _ in 0..rows {
        text += "k";
        for _ in 0..2 {
            let field = random_text(random);
            text += &match field.starts_with('"')
                || field.contains([',', '\n', '\r'])
                || random.u8(..4) == 0
            {
                true => format!(",\"{}\"", field.replace('"', "\"\"")),
                false => format!(",{field}"),
            };
        }
        text += ["\n", "\r\n", "\r", "\n\n"][random.usize(..4)];
    }
    text
}

fn csv_rows(batches: &[RecordBatch]) -> Vec<Vec<String>> {
    let rows = batches
        .iter()
        .flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row)));
    let text = |column: &dyn Array, row| match column.as_string_view_opt() {
        Some(views) => views.value(row).to_owned(),
        None => column.as_string::<i32>().value(row).to_owned(),
    };
    rows.map(|(batch, row)| batch.columns().iter().map(|it| text(it, row)).collect())
        .collect()
}

fn by_csv_crate(text: &str) -> Vec<Vec<String>> {
    let records = ::csv::Reader::from_reader(text.as_bytes()).into_records();
    records
        .map(|it| it.unwrap().iter().map(str::to_owned).collect())
        .collect()
}

/// Follows `text`, which arrives up to `first` and then a byte at a time. So a chunk ends wherever it can.
fn trickled(text: &[u8], first: usize, options: ReadOptions) -> Vec<RecordBatch> {
    let (mut decoder, mut batches) = (Decoder::new(options.follow(true)), Vec::new());
    let mut pieces = [&text[..first]].into_iter().chain(text[first..].chunks(1));
    loop {
        match decoder.step().unwrap() {
            Event::NeedBytes => match pieces.next() {
                Some(piece) => decoder.push(piece.to_vec()),
                None => decoder.end(),
            },
            Event::Batch(batch) => batches.push(batch),
            Event::Done => return batches,
            _ => {}
        }
    }
}

#[test]
fn csv_equals_the_csv_crate() {
    let random = &mut Rng::with_seed(6);
    for threads in 1..=4 {
        let text = "a,b,c\nk,x,y\n".to_owned() + &random_csv(random, 12_000);
        let options = csv(&[])
            .threads(threads)
            .views(threads % 2 == 0)
            .budget(Budget::new(64 << (6 * threads)));
        assert!(csv_rows(&read(memory(&text), options.clone()).unwrap().1) == by_csv_crate(&text));
        assert!(csv_rows(&read(pipe(&text), options).unwrap().1) == by_csv_crate(&text));
    }
    let tail = random_csv(random, 8);
    for shift in 0..tail.len() {
        let text = format!(
            "a,b,c\nk,x,y\nk,x,y\nk,x,{}\n{tail}",
            "y".repeat(CHUNK - 17 - shift)
        );
        assert!(
            csv_rows(&read(memory(&text), csv(&[])).unwrap().1) == by_csv_crate(&text),
            "{shift}"
        );
    }
    let text = "a,b,c\nk,x,y\n".to_owned() + &random_csv(random, 300);
    assert_eq!(
        csv_rows(&trickled(text.as_bytes(), 12, csv(&[]))),
        by_csv_crate(&text)
    );
}

/// A value whose kind mostly follows from `seed`, so that columns have types.
fn random_json(random: &mut Rng, seed: u64, depth: usize) -> Value {
    let kind = match random.u16(..3000) {
        0 => random.u64(..7),
        1..300 => return Value::Null,
        _ => seed % if depth < 3 { 7 } else { 4 },
    };
    let child = |index: u64| Rng::with_seed(seed + index).u64(..1000);
    match kind {
        0 => json!(random.i64(..) >> random.u8(12..64)),
        1 => json!(random.f64() * 100.0),
        2 => json!(random.bool()),
        3 => json!(random_text(random)),
        4 => (0..random.usize(..4))
            .map(|_| random_json(random, child(0), depth + 1))
            .collect(),
        _ => random_object(random, seed, depth + 1),
    }
}

fn random_object(random: &mut Rng, seed: u64, depth: usize) -> Value {
    let keys = [
        "a",
        "b\"",
        "ç",
        "a rather long key, of more than forty-eight bytes in all",
        "",
    ];
    let members = keys.into_iter().zip(0..).filter_map(|(key, index)| {
        let seed = Rng::with_seed(seed + index).u64(..1000);
        (random.u8(..5) > 0).then(|| (key.to_owned(), random_json(random, seed, depth)))
    });
    Value::Object(members.collect())
}

/// With no difference between a null and a missing key, or between `1` and `1.0`.
fn plain(value: Value) -> Value {
    match value {
        Value::Object(members) => {
            let members = members.into_iter().filter(|(_, value)| !value.is_null());
            members.map(|(key, value)| (key, plain(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(plain).collect(),
        Value::Number(number) => json!(number.as_f64()),
        other => other,
    }
}

fn to_json(field: &Field, array: &dyn Array, row: usize) -> Value {
    match field.data_type() {
        DataType::Null => Value::Null,
        _ if array.is_null(row) => Value::Null,
        DataType::Boolean => json!(array.as_boolean().value(row)),
        DataType::Int64 => json!(array.as_primitive::<Int64Type>().value(row)),
        DataType::UInt64 => json!(array.as_primitive::<UInt64Type>().value(row)),
        DataType::Float64 => json!(array.as_primitive::<Float64Type>().value(row)),
        DataType::Utf8 if field.extension_type_name().is_none() => {
            json!(array.as_string::<i32>().value(row))
        }
        DataType::List(item) => {
            let items = array.as_list::<i32>().value(row);
            (0..items.len())
                .map(|index| to_json(item, &items, index))
                .collect()
        }
        DataType::Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns());
            members
                .map(|(field, column)| (field.name().clone(), to_json(field, column, row)))
                .collect()
        }
        // JSON text and decimals.
        _ => serde_json::from_str(&arrow_cast::display::array_value_to_string(array, row).unwrap())
            .unwrap(),
    }
}

fn json_rows(batches: Vec<RecordBatch>) -> Vec<Value> {
    let rows = batches.into_iter().flat_map(|batch| {
        let rows = arrow_array::StructArray::from(batch);
        let field = Field::new("", rows.data_type().clone(), false);
        (0..rows.len()).map(move |row| plain(to_json(&field, &rows, row)))
    });
    rows.collect()
}

fn spellings(rows: &[Value]) -> [String; 3] {
    let lines = Vec::from_iter(rows.iter().map(Value::to_string)).join("\n");
    let spread = Vec::from_iter(rows.iter().map(|row| format!("{row:#}"))).join("\r\n");
    [lines, spread, json!(rows).to_string()]
}

#[test]
fn json_equals_serde_json() {
    let random = &mut Rng::with_seed(7);
    for seed in 0..8 {
        let rows = Vec::from_iter((0..700).map(|_| random_object(random, seed * 10, 0)));
        let expected = Vec::from_iter(rows.iter().cloned().map(plain));
        let options = jsonl()
            .threads(1 + seed as usize % 4)
            .budget(Budget::new(1 << (16 + 2 * seed)));
        for text in spellings(&rows) {
            assert!(
                json_rows(read(memory(text), options.clone()).unwrap().1) == expected,
                "{seed}"
            );
        }
    }
    let row = json!({"a": "}\n{\"\\", "b": [{"c": 1}, {"c": 2}], "d": {"e": "]"}});
    for shift in 0..100 {
        let rows = [
            json!({"a": "x".repeat(CHUNK - 12 - shift)}),
            row.clone(),
            row.clone(),
        ];
        for text in spellings(&rows) {
            assert!(
                json_rows(read(memory(text), jsonl()).unwrap().1) == rows.clone().map(plain),
                "{shift}"
            );
        }
    }
    for text in spellings(&vec![row.clone(); 5]) {
        assert_eq!(
            json_rows(trickled(text.as_bytes(), 1, jsonl())),
            vec![plain(row.clone()); 5]
        );
    }
}

#[test]
fn each_corpus_document_reads_as_the_value_of_a_field() {
    let files = std::fs::read_dir(corpus_directory().join("json")).unwrap();
    let paths = files.map(|file| file.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|it| it == "json"));
    let rows = Vec::from_iter(
        paths.map(|path| format!("{{\"v\":{}}}\n", std::fs::read_to_string(path).unwrap())),
    );
    assert!(rows.len() > 90);
    let parsed = |row: &String| plain(serde_json::from_str(row).unwrap());
    for row in &rows {
        assert_eq!(
            json_rows(read(memory(row), jsonl()).unwrap().1),
            [parsed(row)],
            "{row}"
        );
    }
    let together = json_rows(read(memory(rows.concat()), jsonl()).unwrap().1);
    assert_eq!(together, Vec::from_iter(rows.iter().map(parsed)));
}
