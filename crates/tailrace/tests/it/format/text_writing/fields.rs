//! Quotes, options and formulas in CSV.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, DictionaryArray, Int32Array, RecordBatch, StringArray, Time32SecondArray,
};
use arrow_cast::cast;
use arrow_schema::{DataType, Field};
use tailrace::csv::{CsvWriteOptions, Formulas};
use tailrace::{ErrorKind, Format, WriteOptions};

use super::{column, records, set, text};

fn csv(batch: &RecordBatch, settings: &[(&str, &str)]) -> String {
    text(Format::Csv, batch, set(settings)).unwrap()
}

/// A column of nulls, and `values` in each layout. A long last value lets the others take the fast path.
fn layouts(values: &[&str]) -> impl Iterator<Item = RecordBatch> + use<> {
    let filler = ["x"; 8]
        .into_iter()
        .chain(["long enough to be more than one window of sixty-four bytes, or so"]);
    let strings = StringArray::from_iter_values(values.iter().copied().chain(filler));
    let run_ends = Arc::new(Field::new("run_ends", DataType::Int32, false));
    let layouts = [
        DataType::Utf8,
        DataType::LargeUtf8,
        DataType::Utf8View,
        DataType::Dictionary(DataType::Int16.into(), DataType::Utf8.into()),
        DataType::RunEndEncoded(
            run_ends,
            Arc::new(Field::new("values", DataType::Utf8, true)),
        ),
    ];
    let rows = values.len();
    layouts.into_iter().map(move |layout| {
        let nulls: ArrayRef = Arc::new(Int32Array::new_null(rows));
        let values = cast(&strings, &layout).unwrap().slice(0, rows);
        RecordBatch::try_from_iter([("n", nulls), ("v", values)]).unwrap()
    })
}

#[test]
fn only_text_that_could_be_misread_is_quoted() {
    let bare = [
        "a", " a ", "N", "NAME", "nul", "a;b\tc", "-5", "=)", "@alice", "sepia", "5'", "\\", "，",
    ];
    let quoted = [
        "",
        "NA",
        "NULL",
        "null",
        " ",
        "  ",
        "\\N",
        "a,b",
        "a\nb",
        "\r",
        "\u{feff}a",
        "sep=;",
    ];
    for batch in layouts(&[&bare[..], &quoted, &["5\" nail"]].concat()) {
        let lines = bare
            .iter()
            .map(|it| format!(",{it}\n"))
            .chain(quoted.map(|it| format!(",\"{it}\"\n")));
        assert_eq!(
            csv(&batch, &[]),
            format!("n,v\n{},\"5\"\" nail\"\n", String::from_iter(lines))
        );
    }
}

#[test]
fn names_are_quoted_so_that_readers_keep_them_and_find_the_separator() {
    let nulls = || Arc::new(Int32Array::new_null(1)) as ArrayRef;
    let batch = RecordBatch::try_from_iter(
        ["sep=", " a", "b ", "c;d", "", "e f"].map(|name| (name, nulls())),
    )
    .unwrap();
    assert_eq!(
        csv(&batch, &[]),
        "\"sep=\",\" a\",\"b \",\"c;d\",\"\",e f\n,,,,,\n"
    );
    assert_eq!(csv(&batch.slice(0, 0), &[]).lines().count(), 1);
}

#[test]
fn one_column_looks_neither_blank_nor_like_several() {
    let values = StringArray::from(vec![Some(" "), None, Some("a;b"), Some(&"x".repeat(64))]);
    assert_eq!(
        csv(&column(values.slice(0, 3)), &[]),
        "v\n\" \"\n\n\"a;b\"\n"
    );
    let binaries = BinaryArray::from_opt_vec(vec![Some(b""), None, Some(b"\xff")]);
    assert_eq!(csv(&column(binaries), &[]), "v\n\"\"\n\nff\n");
}

#[test]
fn the_csv_crate_reads_any_dialect_back() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let letters: Vec<char> = "aN,;|\t\"'\\\n\r é-:".chars().collect();
    for (separator, quote, escape) in [
        (',', '"', '"'),
        ('\t', '"', '\\'),
        (';', '\'', '\''),
        (' ', '|', '\\'),
    ] {
        let mut value = || -> String {
            let (len, rarity) = (rng.usize(..90) >> rng.u32(..5), rng.usize(1..60));
            let letter = |_| {
                if rng.usize(..rarity) == 0 {
                    letters[rng.usize(..letters.len())]
                } else {
                    'x'
                }
            };
            (0..len).map(letter).collect()
        };
        let values: Vec<_> = (0..1000).map(|_| value()).collect();
        let values: Vec<_> = values.iter().map(String::as_str).collect();
        for batch in layouts(&values) {
            let dialect = CsvWriteOptions::new()
                .separator(separator)
                .quote(quote)
                .escape(escape);
            let options = WriteOptions::new().csv(dialect.header(false).formulas(Formulas::Keep));
            let mut reader = csv::ReaderBuilder::new();
            reader
                .delimiter(separator as u8)
                .quote(quote as u8)
                .escape((escape != quote).then_some(escape as u8));
            let read = records(&text(Format::Csv, &batch, options).unwrap(), &mut reader);
            assert_eq!(
                read.iter().map(|record| &record[1]).collect::<Vec<_>>(),
                values
            );
        }
    }
}

#[test]
fn options_shape_the_file() {
    let batch = layouts(&["a", "-"]).next().unwrap();
    let for_excel = [
        ("csv.separator", ";"),
        ("csv.bom", "true"),
        ("csv.line-end", "crlf"),
    ];
    assert_eq!(csv(&batch, &for_excel), "\u{feff}n;v\r\n;a\r\n;-\r\n");
    assert_eq!(
        csv(&batch, &[("csv.null", "-"), ("csv.header", "false")]),
        "-,a\n-,\"-\"\n"
    );
    assert_eq!(
        csv(&batch, &[("csv.quote-text", "true")]),
        "\"n\",\"v\"\n,\"a\"\n,\"-\"\n"
    );
    for clash in [
        ("csv.separator", "\""),
        ("csv.separator", "é"),
        ("csv.quote", "\n"),
        ("csv.null", "a,b"),
    ] {
        let error = text(Format::Csv, &batch, set(&[clash])).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Usage && error.to_string().contains(clash.0),
            "{error}"
        );
    }
}

#[test]
fn numbers_and_times_are_quoted_if_the_dialect_would_change_them() {
    let numbers = column(Int32Array::from(vec![Some(-999), None, Some(1)]));
    assert_eq!(
        csv(&numbers, &[("csv.null", "-999")]),
        "v\n\"-999\"\n-999\n1\n"
    );
    let times = column(Time32SecondArray::from(vec![1]));
    assert_eq!(csv(&times, &[("csv.separator", ":")]), "v\n\"00:00:01\"\n");
}

#[test]
fn a_formula_is_refused_escaped_or_kept() {
    for formula in [
        "=1+1", "@SUM(A1)", "-cmd|x", " =A1", "  +f(1)", "\t=1", "＝1",
    ] {
        for batch in layouts(&["- item", formula]) {
            let error = text(Format::Csv, &batch, WriteOptions::new()).unwrap_err();
            assert_eq!(
                (error.kind(), error.column()),
                (ErrorKind::Value, Some("v"))
            );
            for part in [
                "row 2:",
                formula.trim(),
                "csv.formulas=escape",
                "csv.formulas=keep",
            ] {
                assert!(error.to_string().contains(part), "{error}");
            }
            assert_eq!(
                csv(&batch, &[("csv.formulas", "escape")]),
                format!("n,v\n,- item\n,\"'{formula}\"\n")
            );
            assert_eq!(
                csv(&batch, &[("csv.formulas", "keep")]),
                format!("n,v\n,- item\n,{formula}\n")
            );
        }
    }
}

#[test]
fn the_first_formula_of_the_output_is_the_one_named() {
    let from = |first: i32| -> ArrayRef {
        let keys = Int32Array::from_iter_values((1..=300_000).map(|row| i32::from(row >= first)));
        Arc::new(DictionaryArray::new(
            keys,
            Arc::new(StringArray::from(vec!["text", "=1"])),
        ))
    };
    let batch = RecordBatch::try_from_iter([("a", from(200_003)), ("b", from(200_002))]).unwrap();
    let error = text(Format::Csv, &batch, WriteOptions::new().threads(4))
        .unwrap_err()
        .to_string();
    assert!(error.contains("column `b`: row 200002:"), "{error}");
    // A value of the dictionary that no row has is no fault.
    assert_eq!(
        csv(&batch.slice(0, 9), &[]),
        format!("a,b\n{}", "text,text\n".repeat(9))
    );
}

#[test]
fn a_name_can_be_a_formula_too() {
    let batch =
        RecordBatch::try_from_iter([("=A1", Arc::new(Int32Array::from(vec![-1])) as _)]).unwrap();
    let error = text(Format::Csv, &batch, WriteOptions::new())
        .unwrap_err()
        .to_string();
    assert!(error.contains("column `=A1`: the header:"), "{error}");
    assert_eq!(csv(&batch, &[("csv.formulas", "escape")]), "\"'=A1\"\n-1\n");
    assert_eq!(csv(&batch, &[("csv.header", "false")]), "-1\n");
}
