//! A file as people save it gives the table of a clean one, or a message that names the cause.

use std::io::Write;

use super::*;

const CLEAN: &str = "id,name,price\n1,Zoë,1.5\n2,\"a, \"\"b\"\"\",\n";
const COLUMNS: &str = "id: int64, name: string, price: float64";
const ROWS: &[&str] = &["1|Zoë|1.5", "2|a, \"b\"|∅"];

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn ordinary_ways_of_saving_give_the_same_table() {
    let with = |separator: &str| {
        "id,name,price\n1,Zoë,1.5\n2,\"a_ \"\"b\"\"\",\n"
            .replace(',', separator)
            .replace('_', ",")
    };
    let marked = format!("\u{feff}{CLEAN}");
    let texts = [
        CLEAN.to_owned(),
        marked.clone(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replacen('\n', "\r\n", 2),
        CLEAN.trim_end().to_owned(),
        with(";"),
        with(";").replace("1.5", "1,5"),
        with("\t"),
        with("|"),
        with(", "),
        format!("sep=;\r\n{}", with(";")),
        format!("sep=^\n{}", with("^")),
        format!("Prices\n{CLEAN}"),
        format!("Preise\n{}", with(";").replace("1.5", "1,5")),
        format!("Prices, May 2026\n\n{CLEAN}"),
        format!("Prices,,\n,,\n{CLEAN}"),
        format!("Exported:;2026-05-01\nBy:;shop\n\n{}", with(";")),
        format!("\n\n{}\n\n", CLEAN.replace("1.5\n", "1.5\n\n  \n")),
        format!("{},,\n,,\n", CLEAN.replace("1.5\n", "1.5\n,\n")),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replacen('\n', ",\n", 1),
        CLEAN.replace('\n', ",\n").replacen(",\n", "\n", 1),
        CLEAN
            .replace("id,name,", "id ,name ,")
            .replace("1.5", " 1.5 "),
        "\"id\",\"name\",\"price\"\n\"1\",\"Zoë\",\"1.5\"\n\"2\",\"a, \"\"b\"\"\",\"\"\n"
            .to_owned(),
    ];
    let encoded = [
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        gzip(&utf16(&marked, u16::to_le_bytes)),
        [
            gzip(&CLEAN.as_bytes()[..20]),
            gzip(b""),
            gzip(&CLEAN.as_bytes()[20..]),
        ]
        .concat(),
        [&CLEAN.as_bytes()[..20], &CLEAN.as_bytes()[20..]]
            .map(|it| zstd::encode_all(it, 1).unwrap())
            .concat(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain(encoded) {
        println!("{:?}", String::from_utf8_lossy(&bytes));
        Table::of(memory(&bytes), csv(&[])).is(COLUMNS, ROWS);
        Table::of(pipe(&bytes), csv(&[])).is(COLUMNS, ROWS);
    }
}

#[test]
fn options_say_what_the_file_does_not() {
    let cases: [(&[u8], &[&str]); 5] = [
        (
            b"id,name,price\n1,Zo\xeb,1.5\n2,\"a, \"\"b\"\"\",\n",
            &["csv.encoding=latin1"],
        ),
        (
            "id,name,price\n1,Zoë,1.5\n2,\"a, \\\"b\\\"\",\n".as_bytes(),
            &["csv.escape=\\"],
        ),
        (
            "id:name:price\n1:'Zoë':1,5\n2:a, \"b\":\n".as_bytes(),
            &["csv.separator=:", "csv.quote='", "csv.decimal=comma"],
        ),
        (
            "# it's \"x\nid,name,price\n1,Zoë,1.5\n#,\"\n2,\"a, \"\"b\"\"\",\n".as_bytes(),
            &["csv.comment=#"],
        ),
        (
            "a,b,c\n\"\nid,name,price\n1,Zoë,1.5\n2,\"a, \"\"b\"\"\",\n".as_bytes(),
            &["csv.skip=2"],
        ),
    ];
    for (bytes, settings) in cases {
        Table::of(memory(bytes), csv(settings)).is(COLUMNS, ROWS);
    }
    Table::of(memory("a\tb\n\"x\" y\t\"\n"), csv(&["csv.quote=none"]))
        .is("a: string, b: string", &["\"x\" y|\""]);
    Table::of(memory("1,x\n2,y\n"), csv(&["csv.header=false"]))
        .is("column_1: int64, column_2: string", &["1|x", "2|y"]);
    Table::of(memory("name,2025\nx,1\n"), csv(&["csv.header=true"]))
        .is("name: string, 2025: int64", &["x|1"]);
}

#[test]
fn what_is_ambiguous_names_its_option() {
    let cases: [(&[u8], &str); 13] = [
        (b"name,age\nbob,NY,x\nal,3,4\n", "csv.skip"),
        (b"genres\nA|B|C\nD|E|F\n", "csv.skip"),
        (b"id,name\nA1,Ann\nA3,Cy,Fox,SF\nA4,Di,Ox,LA\n", "csv.skip"),
        (b"Sales, Q1\n\nid,name\n1,a\n", "csv.skip"),
        (b"1,Ann,unknown\n2,Bob,31\n", "csv.header=false"),
        (b"Who,,Pay\nid,name,net\n1,x,5\n", "csv.skip"),
        (b"a,b;c\n1,2;3\n", "csv.separator"),
        (b"ann,30\nbob,40\n", "csv.header=false"),
        (b"name\nSmith, John\nDoe, Jane\n", "csv.skip"),
        (b"a,b\nr1,x,y\nr2,z,w\n", "csv.skip"),
        (b"id,name\n1,Zo\xeb\n", "csv.encoding"),
        (&utf16(CLEAN, u16::to_le_bytes), "csv.encoding=utf-16le"),
        (b"a,b\n1,\"x \\\"y\\\" z\"\n", "csv.escape"),
    ];
    for (bytes, option) in cases {
        assert_says(&failure(memory(bytes), csv(&[])), &[option, "line "]);
    }
}

#[test]
fn no_row_is_taken_for_a_title_to_make_the_others_fit() {
    for text in [
        "a;b;c;d\nA;1,5;2,5;x\nB;2,5;3,5;y\nC;1,5;2,5\n",
        "id,tags\n1,A|B|C\n2,D|E|F\n3,x,G|H|I\n4,J|K|L\n",
    ] {
        assert_says(&failure(memory(text), csv(&[])), &["line 4,", "fields"]);
    }
    assert_eq!(
        failure(memory("a,b\n1,2,\n4,5\n6,7\n"), csv(&[])).line(),
        Some(2)
    );
    assert_eq!(
        Table::of(memory("ann,,\nbob,NY,x\n"), csv(&["csv.header=false"])).rows,
        ["ann|∅|∅", "bob|NY|x"]
    );
    Table::of(memory("tags\nA|B\nC|D\n"), csv(&["csv.header=true"]))
        .is("tags: string", &["A|B", "C|D"]);
}

#[test]
fn years_and_quoted_numbers_may_be_names() {
    Table::of(memory("c,2025,2026\nx,1,2\n"), csv(&[]))
        .is("c: string, 2025: int64, 2026: int64", &["x|1|2"]);
    Table::of(memory("\"7\",b\n1,x\n"), csv(&[])).is("7: int64, b: string", &["1|x"]);
}

#[test]
fn an_escape_counts_only_inside_quotes_if_there_are_any() {
    let text = "a,b\n\"C:\\\\dir, x\",\\\\srv\nx,end\\\n";
    assert_eq!(
        Table::of(memory(text), csv(&["csv.escape=\\"])).rows,
        ["C:\\dir, x|\\\\srv", "x|end\\"]
    );
    assert_eq!(
        Table::of(
            memory("a,b\nx\\,y,z\n"),
            csv(&["csv.escape=\\", "csv.quote=none"])
        )
        .rows,
        ["x,y|z"]
    );
}

#[test]
fn a_doubtful_mark_is_settled_by_no_cast_and_no_choice_of_columns() {
    for text in ["p;x\n1.500;1,5\n2.250;2,5\n", "p;x\n1.500;a\n2.250,5;b\n"] {
        let text = text.to_owned() + &";z\n".repeat(20);
        assert_eq!(
            Table::of(memory(&text), csv(&[]).columns(["p"])).rows[0],
            "1.500"
        );
        let cast = |options: ReadOptions| {
            options
                .columns(["p"])
                .cast("p", arrow_schema::DataType::Float64)
        };
        assert_says(
            &failure(memory(&text), cast(csv(&[]))),
            &["line 2,", "csv.decimal"],
        );
        assert_eq!(
            Table::of(memory(&text), cast(csv(&["csv.decimal=comma"]))).rows[0],
            "1500.0"
        );
    }
    Table::of(memory("p;x\n1.500;0.125\n"), csv(&[])).is("p: float64, x: float64", &["1.5|0.125"]);
}

#[test]
fn names_are_made_unique() {
    let table = Table::of(memory(",a,a,a_1,,b,,\nx,x,x,x,x,x,,x\n"), csv(&[]));
    let names = table.columns.replace(": string", "");
    assert_eq!(names, "column_1, a, a_2, a_1, column_5, b, column_8");
    Table::of(memory(",0,1\n0,5,6\n"), csv(&[]))
        .is("column_1: int64, 0: int64, 1: int64", &["0|5|6"]);
}

#[test]
fn stray_quotes_and_quoted_line_ends_are_text() {
    let text = "a,b\n5\" nail,\"x\r\ny\"\n6\"\" nail,z\"\n";
    Table::of(memory(text), csv(&[])).is(
        "a: string, b: string",
        &["5\" nail|x\r\ny", "6\"\" nail|z\""],
    );
}

#[test]
fn in_one_column_a_blank_line_is_a_null() {
    for end in ["\n", "\r\n", "\r"] {
        let text = "v\na|b\n\nc;d\n\n".replace('\n', end);
        Table::of(memory(text), csv(&[])).is("v: string", &["a|b", "∅", "c;d", "∅"]);
    }
}

#[test]
fn in_one_column_of_numbers_pandas_quotes_a_null() {
    Table::of(memory("v\n1.5\n\"\"\n"), csv(&[])).is("v: float64", &["1.5", "∅"]);
    Table::of(memory("v\nx\n\"\"\n"), csv(&[])).is("v: string", &["x", ""]);
}

#[test]
fn rows_of_separators_are_reported_or_kept() {
    let text = "a,b\n1,2\n,\n3,4\n";
    let mut reader = tailrace::blocking::Reader::open(memory(text), csv(&[])).unwrap();
    assert_eq!(
        reader
            .by_ref()
            .map(|it| it.unwrap().num_rows())
            .sum::<usize>(),
        2
    );
    assert_says(&reader.losses()[0].cause, &["line 3", "csv.empty-rows"]);
    Table::of(memory(text), csv(&["csv.empty-rows=keep"]))
        .is("a: int64, b: int64", &["1|2", "∅|∅", "3|4"]);
}

#[test]
fn a_thousands_separator_is_not_taken_for_a_decimal_mark() {
    Table::of(memory("a;b\n1,5;1.234\n2,25;999\n"), csv(&[]))
        .is("a: float64, b: string", &["1.5|1.234", "2.25|999"]);
    Table::of(memory("a;b\n1.5;1,234\n"), csv(&[])).is("a: float64, b: string", &["1.5|1,234"]);
    Table::of(memory("a;b\n1,5;x\n1.234;y\n"), csv(&[]))
        .is("a: string, b: string", &["1,5|x", "1.234|y"]);
    Table::of(memory("a,b\n\"1,234\",x\n"), csv(&[])).is("a: string, b: string", &["1,234|x"]);
}

#[test]
fn thousands_are_read_where_the_column_or_an_option_settles_them() {
    let texts = [
        "k,v\nx,\"1,234\"\nx,\"-1,234,567.5\"\nx,0.5\n",
        "k;v\nx;1234\nx;-1.234.567,5\nx;0,5\n",
        "k;v\nx;1\u{a0}234\nx;-1\u{a0}234\u{a0}567,5\nx;0,5\n",
        "k;v\nx;1'234\nx;-1'234'567.5\nx;0.5\n",
    ];
    for text in texts {
        Table::of(memory(text), csv(&[]).columns(["v"]))
            .is("v: float64", &["1234.0", "-1234567.5", "0.5"]);
    }
    let text = "a;b;c\n1.234;192.168.100.200;1 234\n";
    Table::of(memory(text), csv(&[])).is(
        "a: string, b: string, c: string",
        &["1.234|192.168.100.200|1 234"],
    );
    Table::of(
        memory(text),
        csv(&["csv.decimal=comma"]).columns(["a", "c"]),
    )
    .is("a: int64, c: string", &["1234|1 234"]);
}

#[test]
fn text_that_starts_like_a_binary_format_is_text() {
    Table::of(memory("PAR1,ARROW1\n1,2\n"), csv(&[])).is("PAR1: int64, ARROW1: int64", &["1|2"]);
    assert_says(
        &failure(memory(b"PK\x03\x04\x14\0\0\0"), csv(&[])),
        &["Excel"],
    );
    let pointer = "version https://git-lfs.github.com/spec/v1\nsize 9\n";
    assert_says(&failure(memory(pointer), csv(&[])), &["Git LFS"]);
    assert_says(&failure(memory(CLEAN), ReadOptions::new()), &["--from csv"]);
}

#[test]
fn a_compressed_file_is_read_again_when_its_batches_do_not_fit() {
    let text = long_csv(20_000) + "x,y\n";
    let options = || csv(&[]).budget(tailrace::Budget::new(1 << 19));
    let plain = Table::of(memory(&text), options());
    assert_eq!(
        (&*plain.columns, plain.rows.len()),
        ("id: string, note: string", 20_001)
    );
    let marked = format!("\u{feff}{text}");
    for bytes in [gzip(marked.as_bytes()), utf16(&marked, u16::to_be_bytes)] {
        assert_eq!(Table::of(memory(bytes), options()), plain);
    }
    let cut = &gzip(text.as_bytes())[..50_000];
    assert_says(
        &failure(memory(cut), options()),
        &["gzip data is cut off", "line "],
    );
    let salvaged = Table::of(memory(cut), options().salvage(true)).rows;
    assert!(salvaged.len() > 1000 && salvaged == plain.rows[..salvaged.len()]);
}
