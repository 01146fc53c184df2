//! Damaged files: the errors, and what salvage keeps.

use serde_json::json;
use tailrace::blocking::{Reader, inspect};
use tailrace::{ErrorKind, Limit, Loss, ReadOptions};

use super::handmade::*;
use crate::support::{self, random};

#[test]
fn a_bad_block_is_an_error_at_its_offset() {
    let good = [header(&json!("long"), "null"), block(1, &long(1))].concat();
    let mut wrong_marker = block(1, &long(2));
    *wrong_marker.last_mut().unwrap() ^= 1;
    let cases = [
        (
            block(1_000_000_000, &[]),
            ErrorKind::Corrupt,
            "1000000000 records in 0 bytes",
        ),
        (
            block(1, &longs(&[2, 3, 4])),
            ErrorKind::Corrupt,
            "2 bytes are left over",
        ),
        (
            block(0, &long(2)),
            ErrorKind::Corrupt,
            "1 byte is left over",
        ),
        (block(2, &long(200)), ErrorKind::Corrupt, "past the end"),
        (block(-1, &long(2)), ErrorKind::Corrupt, "-1 records"),
        (block(1, &[0xff; 11]), ErrorKind::Corrupt, "64 bits"),
        (wrong_marker, ErrorKind::Corrupt, "sync marker"),
        (longs(&[1, 1 << 50]), ErrorKind::Limit, "max.block-size"),
        (
            longs(&[1, 1 << 30]),
            ErrorKind::Truncated,
            "inside an Avro block",
        ),
        (good.clone(), ErrorKind::Corrupt, "another Avro file"),
    ];
    for (bad, kind, words) in cases {
        let error = assert_fails(rows(&[&good[..], &bad].concat()), kind, words);
        assert_eq!(error.offset(), Some(good.len() as u64), "{error}");
    }
}

#[test]
fn a_wrong_checksum_is_an_error_at_its_block() {
    let mut file = write(&numbered(3), &[]).unwrap().to_vec();
    let range = inspect(file.clone(), ReadOptions::new()).unwrap().groups[0]
        .range
        .clone();
    file[range.end as usize - 17] ^= 1;
    assert_eq!(
        assert_fails(rows(&file), ErrorKind::Corrupt, "CRC-32").offset(),
        Some(range.start)
    );
}

#[test]
fn a_bad_value_is_an_error_that_names_its_column() {
    let cases = [
        (
            json!("boolean"),
            vec![2],
            ErrorKind::Corrupt,
            "neither 0 nor 1",
        ),
        (json!("int"), long(1 << 31), ErrorKind::Corrupt, "32 bits"),
        (json!("bytes"), long(-1), ErrorKind::Corrupt, "past the end"),
        (json!("string"), text([0xff]), ErrorKind::Corrupt, "UTF-8"),
        (
            json!("string"),
            [text([0xc3]), text([0xa9])].concat(),
            ErrorKind::Corrupt,
            "UTF-8",
        ),
        (
            json!(["null", "int"]),
            long(2),
            ErrorKind::Corrupt,
            "branch",
        ),
        (
            json!(["long", "int"]),
            long(-1),
            ErrorKind::Corrupt,
            "branch",
        ),
        (
            json!({"type": "enum", "name": "e", "symbols": ["A"]}),
            long(1),
            ErrorKind::Corrupt,
            "symbol",
        ),
        (
            json!({"type": "array", "items": "int"}),
            long(i64::MIN),
            ErrorKind::Corrupt,
            "past the end",
        ),
        (
            json!({"type": "string", "logicalType": "uuid"}),
            text("no"),
            ErrorKind::Value,
            "not a UUID",
        ),
        (
            json!({"type": "bytes", "logicalType": "decimal", "precision": 2}),
            text([100]),
            ErrorKind::Value,
            "2 digits",
        ),
    ];
    for (kind, bytes, error_kind, words) in cases {
        let file = file(
            &record("r", &[("outer", record("o", &[("inner", kind)]))]),
            2,
            &bytes.repeat(2),
        );
        assert_eq!(
            assert_fails(rows(&file), error_kind, words).column(),
            Some("outer.inner")
        );
    }
}

#[test]
fn a_bad_header_says_what_is_wrong() {
    assert_fails(
        rows(&header(&json!("int"), "lzo")),
        ErrorKind::Unsupported,
        "no codec `lzo`",
    );
    assert_fails(
        rows(&[b"Obj\x01\0", &MARKER[..]].concat()),
        ErrorKind::Corrupt,
        "no schema",
    );
    assert_fails(
        rows(&[b"Obj\x01", &longs(&[1, 1 << 40])[..]].concat()),
        ErrorKind::Limit,
        "max.metadata-size",
    );
    assert_fails(
        rows(&header(&json!("integer"), "null")),
        ErrorKind::Corrupt,
        "`integer`",
    );
}

#[test]
fn a_short_schema_cannot_stand_for_endless_work() {
    let doubled = (1..40).fold(record("r0", &[]), |inner, level| {
        record(
            &format!("r{level}"),
            &[("a", inner), ("b", json!(format!("r{}", level - 1)))],
        )
    });
    let options = ReadOptions::new().max(Limit::Columns, 10_000);
    assert_fails(
        rows_with(&header(&doubled, "null"), options),
        ErrorKind::Limit,
        "max.columns",
    );

    let endless = file(
        &record("r", &[("id", json!("int")), ("again", json!("r"))]),
        1,
        &[0; 1000],
    );
    assert_fails(
        rows_with(&endless, ReadOptions::new().columns(["id"])),
        ErrorKind::Limit,
        "max.depth",
    );
}

fn salvage(file: Vec<u8>) -> (Vec<String>, Vec<Loss>) {
    let mut reader = Reader::open(file, ReadOptions::new().salvage(true).batch_rows(7)).unwrap();
    let batches: Vec<_> = reader.by_ref().map(Result::unwrap).collect();
    (show(&batches), reader.losses().to_vec())
}

#[test]
fn salvage_keeps_every_block_but_the_damaged_one() {
    let batch = numbered(80);
    let all = show(std::slice::from_ref(&batch));
    let whole = write(&batch, &[("avro.block-size", "150")]).unwrap();
    let groups = inspect(whole.clone(), ReadOptions::new()).unwrap().groups;
    assert!(groups.len() > 3);
    let mut first_row = 0;
    for group in groups {
        let start = group.range.start as usize;
        let end = group.range.end as usize;
        let rows = group.rows as usize;
        let others = [&all[..first_row], &all[first_row + rows..]].concat();
        for at in [
            start,
            start + 1,
            start + 2,
            start + 30,
            end - 17,
            end - 16,
            end - 1,
        ] {
            let mut file = whole.to_vec();
            file[at] ^= 0x55;
            let (kept, losses) = salvage(file);
            assert_eq!(kept, others, "byte {at}");
            assert_eq!(
                losses
                    .iter()
                    .map(|loss| loss.range.clone())
                    .collect::<Vec<_>>(),
                std::slice::from_ref(&group.range)
            );
        }
        let (kept, losses) = salvage(whole[..end - 5].to_vec());
        assert_eq!(kept, all[..first_row]);
        assert_eq!(
            (losses.len(), losses[0].rows, losses[0].cause.kind()),
            (1, Some(group.rows), ErrorKind::Truncated)
        );
        first_row += rows;
    }
}

#[test]
fn salvage_gives_no_row_of_a_block_that_fails_after_several_batches() {
    let bad = [text("ok").repeat(50), text([0xff])].concat();
    let (kept, losses) =
        salvage([file(&json!("string"), 51, &bad), block(1, &text("last"))].concat());
    assert_eq!(
        (kept, losses[0].rows),
        (vec![r#""last""#.to_owned()], Some(51))
    );
}

#[test]
fn altered_records_give_valid_arrays_or_an_error() {
    let mut read = 0;
    let mut refused = 0;
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let schema = random::schema(&mut rng, &|_| true);
        let options = tailrace::WriteOptions::new().compression(tailrace::Codec::None);
        let Ok(whole) = support::write(
            tailrace::Format::Avro,
            &schema,
            &[random::batch(&mut rng, &schema, 10)],
            options,
        ) else {
            continue;
        };
        let start = inspect(whole.clone(), ReadOptions::new()).unwrap().groups[0]
            .range
            .start as usize;
        for _ in 0..20 {
            let mut file = whole.to_vec();
            file[rng.usize(start..whole.len() - 16)] = rng.u8(..);
            match support::read(file, ReadOptions::new().views(rng.bool())) {
                Ok(_) => read += 1,
                Err(error) => {
                    assert!(
                        error.kind() != ErrorKind::Panic && error.offset().is_some(),
                        "{error:?}"
                    );
                    refused += 1;
                }
            }
        }
    }
    assert!(read > 100 && refused > 100);
}
