//! Bad bytes give an error with a place and a cause.

use arrow_array::Int64Array;
use arrow_schema::DataType;
use tailrace::blocking::inspect;
use tailrace::{Error, ErrorKind, Format, WriteOptions};

use super::handmade::Value::{Int, Struct};
use super::handmade::*;
use super::*;
use crate::support::{corpus_if_set, random, write};

#[track_caller]
fn refusal(file: impl Into<Source>, kind: ErrorKind, words: &str) -> Error {
    let error = read(file, ReadOptions::new()).unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
    error
}

#[test]
fn each_fault_in_a_page_is_named_with_its_column_and_offset() {
    let required = Column::required(INT32);
    let optional = Column::optional(INT32);
    let repeated = Column {
        repetition: 2,
        ..required.clone()
    };
    let converted = |physical, number| Column {
        element: vec![(6, Int(number))],
        ..Column::required(physical)
    };
    let plain = |entries, body| Page::data(entries, PLAIN, body);
    let keys = |key| Page::data(1, RLE_DICTIONARY, [vec![8], run(1, &[key])].concat());
    let list = |repeats, count| {
        plain(
            count,
            [levels(repeats), levels(&[(count as u64, 0)])].concat(),
        )
    };
    let faults = [
        (
            required.file(2, &[plain(2, ints(&[1]))]),
            "ends before the values",
        ),
        (required.file(1, &[plain(2, ints(&[1, 2]))]), "more rows"),
        (
            required.file(1, &[plain(1, ints(&[1])), plain(1, ints(&[2]))]),
            "more rows",
        ),
        (
            repeated.file(2, &[list(&[(1, 0), (1, 1)], 2)]),
            "fewer rows",
        ),
        (repeated.file(1, &[list(&[(1, 1)], 1)]), "middle of a row"),
        (
            optional.file(2, &[plain(2, levels(&[(1, 0)]))]),
            "fewer levels",
        ),
        (
            optional.file(1, &[plain(1, levels(&[(1, 2)]))]),
            "a level is 2",
        ),
        (required.file(1, &[keys(0)]), "no dictionary"),
        (
            required.file(1, &[Page::dictionary(1, ints(&[1])), keys(1)]),
            "outside its dictionary",
        ),
        (
            required.file(1, &[Page::dictionary(i32::MAX.into(), ints(&[1])), keys(0)]),
            "ends before the values",
        ),
        (
            required.file(1, &[Page::data(1, 5, vec![0; 4])]),
            "delta-encoded",
        ),
        (
            converted(BYTE_ARRAY, 0).file(1, &[plain(1, vec![1, 0, 0, 0, 0xff])]),
            "UTF-8",
        ),
        (
            Column::required(BYTE_ARRAY).file(1, &[plain(1, ints(&[-1]))]),
            "ends before the values",
        ),
        (
            Column {
                codec: 1,
                ..required.clone()
            }
            .file(
                1,
                &[Page {
                    uncompressed: i32::MAX.into(),
                    ..plain(1, vec![4, 12, 1, 0, 0, 0])
                }],
            ),
            "",
        ),
    ];
    for (file, words) in faults {
        let error = refusal(file, ErrorKind::Corrupt, words);
        assert!(
            error.column() == Some("x") && error.offset().is_some(),
            "{error}"
        );
    }
    refusal(
        converted(INT32, 15).file(1, &[plain(1, ints(&[128]))]),
        ErrorKind::Value,
        "does not fit",
    );
    refusal(
        required.file(1, &[Page::data(1, 77, ints(&[1]))]),
        ErrorKind::Unsupported,
        "encoding number 77",
    );
    refusal(
        Column {
            codec: 3,
            ..required
        }
        .file(1, &[plain(1, ints(&[1]))]),
        ErrorKind::Unsupported,
        "LZO",
    );
}

#[test]
fn claims_in_the_footer_are_checked() {
    let page = [Page::data(1, PLAIN, ints(&[1]))];
    let claiming = |id, number| {
        Column {
            metadata: vec![(id, Int(number))],
            ..Column::required(INT32)
        }
        .file(1, &page)
    };
    refusal(
        claiming(7, 1 << 50),
        ErrorKind::Corrupt,
        "more bytes than the file has",
    );
    refusal(claiming(7, -1), ErrorKind::Corrupt, "footer");
    refusal(
        claiming(9, 1 << 50),
        ErrorKind::Corrupt,
        "passes the start of the footer",
    );
    refusal(
        Column::required(INT32).file(1 << 60, &page),
        ErrorKind::Corrupt,
        "a column of it has fewer",
    );

    let group = |converted: &[_]| named("g", &[&[(3, Int(0)), (5, Int(1))], converted].concat());
    let leaf = named("x", &[(1, Int(INT32)), (3, Int(2))]);
    let schema =
        |groups: Vec<_>| with_footer(&[], [groups, vec![leaf.clone()]].concat(), 0, vec![], &[]);
    refusal(
        schema(vec![group(&[]); 50_000]),
        ErrorKind::Limit,
        "max.depth",
    );
    refusal(
        schema(vec![group(&[]), group(&[(6, Int(1))])]),
        ErrorKind::Corrupt,
        "the map `g`",
    );
    let no_columns = Struct(vec![(3, Int(1 << 60))]);
    refusal(
        with_footer(&[], vec![named("root", &[])], 0, vec![no_columns], &[]),
        ErrorKind::Limit,
        "max.items",
    );
}

#[test]
fn an_endless_row_meets_a_limit() {
    let count = i32::MAX as u64;
    let page = Page::data(
        count as i64,
        PLAIN,
        [levels(&[(1, 0), (count - 1, 1)]), levels(&[(count, 0)])].concat(),
    );
    let file = Column {
        repetition: 2,
        ..Column::required(INT32)
    }
    .file(1, &[page]);
    let error = read(
        file,
        ReadOptions::new().max(tailrace::Limit::Items, 100_000),
    )
    .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
}

#[test]
fn encryption_and_a_missing_footer_are_named() {
    let page = [Page::data(1, PLAIN, ints(&[1]))];
    let file = Column::required(INT32).file(1, &page);
    refusal(
        [b"PARE", &file[4..file.len() - 4], b"PARE"].concat(),
        ErrorKind::Unsupported,
        "encrypted",
    );
    let column = Column {
        chunk: vec![(8, Struct(vec![]))],
        ..Column::required(INT32)
    };
    refusal(column.file(1, &page), ErrorKind::Unsupported, "encrypted");

    let cut = file.slice(..file.len() - 1);
    refusal(cut.clone(), ErrorKind::Truncated, "no Parquet footer");
    let error = read(cut, ReadOptions::new().salvage(true)).unwrap_err();
    assert!(error.to_string().contains("salvage cannot"), "{error}");
}

#[test]
fn a_changed_byte_fails_its_checksum() {
    let written = table([("n", Arc::new(Int64Array::from(vec![0x1122_3344_5566_7788])))]);
    let options = WriteOptions::new().compression(tailrace::Codec::None);
    let mut file = write(Format::Parquet, &written.schema(), &[written], options)
        .unwrap()
        .to_vec();
    let end = inspect(file.clone(), ReadOptions::new()).unwrap().groups[0]
        .range
        .end as usize;
    let value = file[..end]
        .windows(2)
        .rposition(|pair| pair == [0x88, 0x77])
        .unwrap();
    file[value] = 0;
    refusal(file.clone(), ErrorKind::Corrupt, "checksum");
    let unverified = batches(
        file,
        ReadOptions::new()
            .set("parquet.verify-checksums", "false")
            .unwrap(),
    );
    assert_eq!(cells(&unverified), [0x1122_3344_5566_7700_i64.to_string()]);
}

#[test]
fn altered_files_give_valid_arrays_or_an_error() {
    let rng = &mut Rng::with_seed(7);
    let public = corpus_if_set("parquet")
        .into_iter()
        .map(|file| std::fs::read(file.path).unwrap());
    let mut files: Vec<_> = public.filter(|file| file.len() < 5000).collect();
    while files.len() < 100 {
        let schema = random::schema(rng, &|data_type| !matches!(data_type, DataType::Union(..)));
        let options = WriteOptions::new().compression(tailrace::Codec::None);
        files.extend(
            write(
                Format::Parquet,
                &schema,
                &random::batches(rng, &schema, 40),
                options,
            )
            .map(Vec::from),
        );
    }
    let rounds =
        std::env::var("TAILRACE_ALTERATIONS").map_or(2000, |rounds| rounds.parse().unwrap());
    for round in 0..rounds {
        let mut file = files[round % files.len()].clone();
        for _ in 0..rng.usize(1..4) {
            let end = file.len() >> rng.u8(..3);
            let any = rng.u8(..);
            let at = rng.usize(4..end);
            file[at] = rng
                .choice([0, 0xff, file[at].wrapping_add(1), file[at] ^ 0x10, any])
                .unwrap();
        }
        let parquet = ParquetReadOptions::new()
            .verify_checksums(false)
            .rows(std::iter::once(rng.u64(..2) * 3..u64::MAX));
        let options = ReadOptions::new().parquet(parquet).views(rng.bool());
        for error in [
            inspect(file.clone(), options.clone()).err(),
            read(file, options).err(),
        ]
        .into_iter()
        .flatten()
        {
            assert_ne!(error.kind(), ErrorKind::Panic, "round {round}: {error}");
        }
    }
}
