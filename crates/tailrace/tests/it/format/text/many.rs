//! Directories and splits of text files.

use std::path::Path;

use tailrace::blocking::{inspect, splits};

use super::*;
use tailrace::{IfExists, WriteOptions};

fn directory(files: &[(&str, &str)]) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    directory
}

fn by_splits(path: &Path, options: &ReadOptions, bytes: u64) -> (usize, Table) {
    let planned = splits(path, options.clone(), bytes).unwrap();
    let sent: Vec<tailrace::Split> =
        serde_json::from_str(&serde_json::to_string(&planned).unwrap()).unwrap();
    let tables = sent
        .into_iter()
        .map(|split| Table::of(split, options.clone()));
    let whole = tables.reduce(|mut whole, part| {
        assert_eq!(whole.columns, part.columns);
        whole.rows.extend(part.rows);
        whole
    });
    (planned.len(), whole.unwrap())
}

#[test]
fn the_types_hold_the_rows_of_every_file() {
    let lake = directory(&[
        ("day=1/a.csv", "n,zip,d\n1,10115,01/02/2026\n"),
        ("day=1/empty.csv", ""),
        ("day=2/b.tsv", "n\tzip\td\n1.5\t04500\t25/02/2026\n"),
        ("day=2/header.csv", "n,zip,d\n"),
    ]);
    let (columns, rows) = (
        "n: float64, zip: string, d: date32, day: int64",
        ["1.0|10115|2026-02-01|1", "1.5|04500|2026-02-25|2"],
    );
    Table::of(lake.path(), ReadOptions::new()).is(columns, &rows);
    let reordered = Table::of(lake.path(), ReadOptions::new().columns(["zip", "n"]));
    reordered.is("zip: string, n: float64", &["10115|1.0", "04500|1.5"]);
    by_splits(lake.path(), &ReadOptions::new(), 1)
        .1
        .is(columns, &rows);
    Table::of(
        lake.path(),
        ReadOptions::new().columns(["day", "n"]).limit(1),
    )
    .is("day: int64, n: int64", &["1|1"]);
    Table::of(lake.path(), ReadOptions::new().columns(["n"]).limit(2))
        .is("n: float64", &["1.0", "1.5"]);
}

#[test]
fn more_files_than_stay_open_have_the_same_types() {
    let files = Vec::from_iter((0..80).map(|id| {
        (
            format!("{id:02}.jsonl"),
            format!("{{\"k{}\":{id}}}", id / 79),
        )
    }));
    let lake = directory(&Vec::from_iter(
        files.iter().map(|(name, text)| (&**name, &**text)),
    ));
    let table = Table::of(lake.path(), ReadOptions::new());
    assert_eq!(
        (&*table.columns, &*table.rows[50], &*table.rows[79]),
        ("k0: int64, k1: int64", "50|∅", "∅|79")
    );
    assert_eq!(
        Table::of(lake.path(), ReadOptions::new().columns(["k1"])).rows[79],
        "79"
    );
}

#[test]
fn other_headers_need_unify() {
    let lake = directory(&[("a.csv", "x,y\n1,a\n"), ("b.csv", "z,x\nb,1.5\n")]);
    assert_says(
        &failure(lake.path(), ReadOptions::new()),
        &["b.csv", "unify"],
    );
    Table::of(lake.path(), ReadOptions::new().unify(true))
        .is("x: float64, y: string, z: string", &["1.0|a|∅", "1.5|∅|b"]);
}

#[test]
fn splits_and_byte_ranges_give_each_row_once() {
    let rows = Vec::from_iter((0..30_000).map(|id| format!("{{\"id\":{id},\"s\":\"}},{{\"}}")));
    let files = [
        (
            "a.csv",
            format!("\u{feff}Title\n\n{}1.5,x", long_csv(15_000)),
        ),
        ("a.jsonl", rows.join("\n") + "\n{\"late\":1}"),
        ("a.json", format!("[{}]", rows.join(","))),
    ];
    for (name, text) in files {
        let lake = directory(&[(name, &text)]);
        let path = lake.path().join(name);
        let options = ReadOptions::new().budget(tailrace::Budget::new(1 << 20));
        let whole = Table::of(&*path, options.clone());
        assert_eq!(
            inspect(&*path, options.clone()).unwrap().rows,
            whole.rows.len() as u64
        );
        let (count, joined) = by_splits(&path, &options, 100_000);
        assert!(count > 3 && joined == whole, "{name}");
        let ranges = [0..1, 1..200_001, 200_001..text.len() as u64];
        let parts = ranges.map(|range| Table::of(&*path, options.clone().byte_range(range)).rows);
        assert!(
            parts.concat() == whole.rows && !parts[2].is_empty(),
            "{name}"
        );
    }
}

#[test]
fn rows_of_separators_are_not_lost_by_replacing_their_file() {
    for name in ["", "part-00000.csv"] {
        let lake = directory(&[("part-00000.csv", "a,b\n1,2\n,\n")]);
        let place = &*lake.path().join(name);
        let rewrite = |settings: &[&str]| {
            let reader = futures::executor::block_on(tailrace::Reader::open(place, csv(settings)))?;
            let options = WriteOptions::new()
                .format(Format::Csv)
                .if_exists(IfExists::Replace);
            let mut writer =
                tailrace::Writer::create(place, reader.schema(), options.input(&reader))?;
            futures::executor::block_on(futures::StreamExt::forward(reader, &mut writer))
                .map_err(Error::from)
        };
        assert_says(
            &rewrite(&[]).unwrap_err(),
            &["line 3", "csv.empty-rows", "replaced"],
        );
        rewrite(&["csv.empty-rows=keep"]).unwrap();
        Table::of(place, csv(&["csv.empty-rows=keep"])).is("a: int64, b: int64", &["1|2", "∅|∅"]);
    }
}
