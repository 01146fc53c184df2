//! Bad text is an error with its line and column, and salvage keeps the good rows.

use tailrace::blocking::Reader;
use tailrace::{ErrorKind, Limit};

use super::*;
use arrow_schema::{DataType, Field, Schema};

fn salvaged(text: impl AsRef<[u8]>, options: ReadOptions) -> (Vec<String>, Vec<u64>) {
    let mut reader = Reader::open(memory(text), options.salvage(true)).unwrap();
    let batches = Vec::from_iter(reader.by_ref().map(Result::unwrap));
    let lines = reader
        .losses()
        .iter()
        .map(|loss| loss.cause.line().unwrap());
    (Table::new(&reader.schema(), &batches).rows, lines.collect())
}

#[test]
fn a_bad_row_of_csv_is_named_wherever_it_is() {
    let cases: [(&[u8], &str); 6] = [
        (b"1\n", "column 2: this row has too few fields: 1, not 2"),
        (
            b"1,x,y\n",
            "column 5: this row has too many fields: 3, not 2",
        ),
        (b"1,x,\n", "too many fields"),
        (b"1,\"x\"y\n", "column 6: text follows the closing quote"),
        (b"1,\"open\n2,x\n", "column 3: this quote is never closed"),
        (b"1,\xe9\n", "column `note`: this is not UTF-8"),
    ];
    for rows in [3, 9000] {
        for (bad, message) in cases {
            let text = [long_csv(rows).as_bytes(), bad, b"3,z\n"].concat();
            for source in [memory, pipe] {
                let error = failure(source(&text), csv(&[]));
                assert_says(&error, &[&format!("line {}, ", 2 * rows + 2), message]);
            }
            let (kept, lines) = salvaged(&text, csv(&[]));
            assert_eq!(lines, [2 * rows as u64 + 2]);
            assert_eq!(kept.len(), rows + bad.split(|it| *it == b'\n').count() - 1);
            assert_eq!(kept.last().unwrap(), "3|z");
        }
    }
}

#[test]
fn the_first_bad_row_is_the_one_named() {
    let fields = ["a", "b"].map(|name| Field::new(name, DataType::Int8, true));
    let options = csv(&[]).schema(Schema::new(fields.to_vec()).into());
    let text = "a,b\n1,1\n1,x\nx,1\n1\n2,2\n";
    assert_eq!(failure(memory(text), options.clone()).line(), Some(3));
    assert_eq!(
        salvaged(text, options),
        (vec!["1|1".into(), "2|2".into()], vec![3, 4, 5])
    );
}

#[test]
fn bad_json_is_named() {
    let cases = [
        (r#"{"a":1,}"#, 8),
        (r#"{"a" 1}"#, 6),
        (r#"{"a":01}"#, 6),
        (r#"{"a":1.}"#, 8),
        (r#"{"a":+1}"#, 6),
        (r#"{"a":tru}"#, 6),
        (r#"{"a":"é\x"}"#, 8),
        ("{\"a\":\"\t\"}", 7),
        (r#"{"a":"open"#, 11),
        (r#"{"a":[1 2]}"#, 9),
        (r#"{"a":1{"a":2}}"#, 7),
        (r#"{'a':1}"#, 2),
        (r#"{"a":1,"a":2}"#, 12),
        ("[1]", 1),
        ("null", 1),
    ];
    for rows in [1, 20_000] {
        for (bad, column) in cases {
            let text = format!(
                "{}{bad}\n{}",
                "{\"a\":1}\n".repeat(rows),
                "{\"a\":3}\n".repeat(9)
            );
            let error = failure(memory(&text), jsonl());
            assert_says(&error, &[&format!("line {}, column {column}:", rows + 1)]);
            let (kept, lines) = salvaged(&text, jsonl());
            assert_eq!(
                (kept.len(), lines),
                (rows + 9, vec![rows as u64 + 1]),
                "{bad}"
            );
        }
    }
    assert_says(
        &failure(memory(b"{\"a\":\"\xff\"}"), jsonl()),
        &["line 1, column 7", "UTF-8"],
    );
    assert_eq!(
        salvaged("{\"a\":\n{\"a\":2}\n{\"a\":3}\n", jsonl()).0,
        ["2", "3"]
    );
    assert_eq!(
        salvaged(r#"[{"a":1},{"a":x},{"a":3},{"a"#, jsonl()).0,
        ["1", "3"]
    );
}

#[test]
fn salvage_finds_the_next_row_of_json_and_invents_none() {
    let texts = [
        "[INFO] start\n{\"a\":1}\n{\"a\":3}\n",
        "[\n  {\"a\":1},\n  {\"a\":2,\n  {\"a\":3}\n]",
        " {\"a\":1}\n {\"a\":\"2}\n {\"a\":3}\n",
        "{\"a\":1}\n{\n\"a\":x,\n\"l\":[\n{\n\"a\":9\n},\n{\n\"a\":9\n}\n]\n}\n{\n\"a\":3\n}\n",
    ];
    for text in texts {
        assert_eq!(salvaged(text, jsonl()).0, ["1", "3"], "{text}");
    }
}

#[test]
fn json_that_is_cut_anywhere_but_between_lines_is_an_error() {
    let row = r#"{"a":[1,{"b":"x\n"}],"c":null}"#;
    let array = format!("[{row},\n{row}]");
    for end in 1..array.len() {
        assert!(failure(memory(&array[..end]), jsonl()).line().is_some());
    }
    for end in 1..row.len() {
        assert_eq!(
            failure(memory(format!("{row}\n{}", &row[..end])), jsonl()).line(),
            Some(2)
        );
    }
    assert_says(
        &failure(memory(format!("[{row} {row}]")), jsonl()),
        &["expected `,` or `]`"],
    );
    assert_says(
        &failure(memory(format!("{array} {row}")), jsonl()),
        &["nothing after the array"],
    );
}

#[test]
fn what_passes_a_limit_is_refused_before_its_end() {
    let endless = |start: &str, byte| {
        let start = futures::io::Cursor::new(start.to_owned());
        Source::reader(futures::AsyncReadExt::chain(
            start,
            futures::io::repeat(byte),
        ))
    };
    let cases = [
        (
            endless("a,b\n1,2\n3,4\n5,\"", b'x'),
            csv(&[]),
            "max.block-size",
        ),
        (endless("", b'x'), csv(&[]), "max.block-size"),
        (endless("{\"a\":\"", b'x'), jsonl(), "max.block-size"),
        (endless("{\"a\":", b'['), jsonl(), "max.depth"),
    ];
    for (source, options, key) in cases {
        let error = failure(source, options.max(Limit::BlockSize, 1 << 20));
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert_says(&error, &[key, "line "]);
    }
    assert_eq!(
        failure(endless("", b'x'), jsonl()).kind(),
        ErrorKind::Corrupt
    );
    let short = failure(
        memory(format!("a,b\n1,{}\n", "x".repeat(2000))),
        csv(&[]).max(Limit::BlockSize, 1000),
    );
    assert_eq!((short.kind(), short.line()), (ErrorKind::Limit, Some(2)));
}

#[test]
fn one_huge_field_is_read_whole() {
    let field = "x\"\",\n".repeat(500_000);
    let table = Table::of(pipe(format!("a,b\n1,\"{field}\"\n2,y\n")), csv(&[]));
    assert!(
        table.rows
            == [
                format!("1|{}", field.replace("\"\"", "\"")),
                "2|y".to_owned()
            ]
    );
}

#[test]
fn an_empty_input_is_no_csv_but_is_json_lines() {
    assert_says(&failure(memory(""), csv(&[])), &["empty"]);
    Table::of(memory("a,b\n"), csv(&[])).is("a: string, b: string", &[]);
    Table::of(memory(""), jsonl()).is("", &[]);
    Table::of(memory(" [ ]\n"), jsonl()).is("", &[]);
}
