//! Input that can be read only once, or that grows.

use std::io::Write;

use tailrace::blocking::Reader;
use tailrace::{Budget, ErrorKind};

use super::*;
use crate::support::memory::{HeapMeter, MIB};
use crate::support::process::isolate;

#[test]
fn a_late_surprise_in_a_pipe_names_its_line_and_the_remedy() {
    let cases = [
        (
            jsonl(),
            "\n",
            "{\"a\":[1]}\n",
            "{\"a\":[1.5]}\n",
            "--cast 'a=list<float64>'",
        ),
        (csv(&[]), "a,b\n", "1,x\n", "1.5,x\n", "--cast a=float64"),
        (
            csv(&[]),
            "a b,c\n",
            "1,x\n",
            "007,x\n",
            "--cast 'a b=string'",
        ),
        (
            csv(&[]),
            "a,b\n",
            "1.5,x\n",
            "9007199254740993,x\n",
            "--cast a=string",
        ),
        (csv(&[]), "a;b\n", "1,5;x\n", "1.234;x\n", "--cast a=string"),
        (
            csv(&[]),
            "a,b\n",
            "2026-01-01,x\n",
            "2026-01-01 10:00:00,x\n",
            "--cast 'a=timestamp[us]'",
        ),
        (csv(&[]), "a,b,\n", "1,x,\n", "1,x,y\n", "column_3"),
        (
            jsonl(),
            "\n",
            "{\"s\":{\"a\":1}}\n",
            "{\"s\":{\"a\":1.5}}\n",
            "--cast s.a=float64",
        ),
        (
            jsonl(),
            "\n",
            "{\"a\":\"x\"}\n",
            "{\"a\":1}\n",
            "--cast a=string",
        ),
        (
            jsonl(),
            "\n",
            "{\"a\":[1]}\n",
            "{\"a\":1}\n",
            "--cast a=string",
        ),
        (
            jsonl(),
            "\n",
            "{\"a\":1}\n",
            "{\"b\":1}\n",
            "column `b`: this key is new",
        ),
        (
            jsonl(),
            "\n",
            "{\"s\":{\"a\":1}}\n",
            "{\"s\":{\"b\":1}}\n",
            "column `s.b`: this key is new",
        ),
    ];
    for (options, header, usual, late, remedy) in cases {
        let text = format!("{header}{}{late}", usual.repeat(40_000));
        let error = failure(pipe(&text), options.clone().budget(Budget::new(1 << 16)));
        assert_says(&error, &["line 40002,", remedy]);
        assert_eq!(Table::of(pipe(&text), options).rows.len(), 40_001);
    }
}

#[test]
fn a_follower_gets_each_whole_row() {
    let cases = [
        ("a.csv", ["a,b\n1,x\n2,\"y", "\nz\"\n3", ",w\n\""]),
        (
            "a.jsonl",
            [
                "{\"a\":1,\"b\":\"x\"}\n{\"a\":2,",
                "\"b\":\"y\\nz\"}\n{\"a\":3",
                ",\"b\":\"w\"}\n{",
            ],
        ),
    ];
    for (name, parts) in cases {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join(name);
        let mut file = std::fs::File::create(&path).unwrap();
        file.write_all(parts[0].as_bytes()).unwrap();
        let mut reader = Reader::open(&*path, ReadOptions::new().follow(true)).unwrap();
        for (row, more) in ["1|x", "2|y\nz", "3|w"]
            .into_iter()
            .zip([parts[1], parts[2], ""])
        {
            let batch = reader.next().unwrap().unwrap();
            Table::new(&reader.schema(), &[batch]).is("a: int64, b: string", &[row]);
            file.write_all(more.as_bytes()).unwrap();
        }
        std::fs::remove_file(&path).unwrap();
        assert_eq!(
            Error::from(reader.next().unwrap().unwrap_err()).kind(),
            ErrorKind::Changed
        );
    }
}

#[test]
fn both_passes_stay_within_the_budget() {
    let Some(process) = isolate() else { return };
    let directory = tempfile::tempdir().unwrap();
    let filler = "x".repeat(300);
    let rows = [
        ("a.csv", format!("{filler},1\n")),
        ("a.jsonl", format!("{{\"a\":\"{filler}\"}}\n")),
    ];
    for (name, row) in rows {
        let path = directory.path().join(name);
        std::fs::write(&path, row.replace("x,1", "x,n") + &row.repeat(100_000)).unwrap();
        let options = ReadOptions::new().format(name[2..].parse().unwrap());
        let piped = Source::reader(futures::io::AllowStdIo::new(
            std::fs::File::open(&path).unwrap(),
        ));
        for source in [Source::from(&*path), piped] {
            let (budget, meter) = (Budget::new(8 * MIB), HeapMeter::start(&process));
            let reader = Reader::open(source, options.clone().budget(budget.clone())).unwrap();
            process.wait_until_idle();
            assert!(reader.map(|it| it.unwrap().num_rows()).sum::<usize>() >= 100_000);
            meter.assert_peak_within(11 * MIB);
            assert_eq!(budget.used(), 0);
        }
    }
}
