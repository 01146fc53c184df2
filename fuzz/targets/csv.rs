//! CSV, in a dialect that its length picks, and against the `csv` crate.

#![no_main]

use tailrace::arrow_array::cast::AsArray;
use tailrace::arrow_schema::DataType;
use tailrace::csv::CsvReadOptions;
use tailrace::{Format, ReadOptions};
use tailrace_fuzz::{decode_all, options, text};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let csv = CsvReadOptions::new();
    let csv = match file.len() % 11 {
        0 => csv.escape('\\'),
        1 => csv.comment('#').skip(1),
        2 => csv.quote(None).nulls(["-", ""]),
        3 => csv.header(false).keep_empty_rows(true),
        4 => csv.date_format("%d.%m.%y").expect("a format"),
        5 => csv.encoding("shift_jis").expect("an encoding"),
        _ => csv,
    };
    text(file, options().format(Format::Csv).csv(csv));
    compare(file);
});

fn compare(file: &[u8]) {
    let file = [b"a,b\nx,x\n", file].concat();
    let dialect = CsvReadOptions::new().separator(',').skip(0);
    let options = ReadOptions::new().format(Format::Csv);
    let options = options.csv(dialect.header(true).keep_empty_rows(true));
    let options = options
        .cast("a", DataType::Binary)
        .cast("b", DataType::Binary);
    let Some(batches) = decode_all(&file, options, None) else {
        return;
    };
    let ours = batches.iter().flat_map(|batch| {
        let field = |column: usize, row| batch.column(column).as_binary::<i32>().value(row);
        (0..batch.num_rows()).map(move |row| [field(0, row), field(1, row)])
    });
    let mut reader = csv::ReaderBuilder::new()
        .flexible(true)
        .from_reader(&file[..]);
    let records = reader
        .byte_records()
        .map(|record| record.expect("any bytes"));
    // Rows of another width are blank, or tailrace would have failed.
    let theirs = Vec::from_iter(records.filter(|record| record.len() == 2));
    let ours = Vec::from_iter(ours);
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.iter().zip(&theirs) {
        // That crate keeps the spaces after a closing quote.
        let is_same = |(ours, theirs): (&&[u8], &[u8])| {
            let rest = theirs.strip_prefix(*ours);
            rest.is_some_and(|rest| rest.iter().all(|byte| *byte == b' '))
        };
        assert!(ours.iter().zip(theirs).all(is_same), "{ours:?} {theirs:?}");
    }
}
