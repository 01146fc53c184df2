//! Whole files, to and from other implementations.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::types::Int16Type;
use arrow_array::{ArrayRef, Decimal128Array, DictionaryArray, RecordBatch, StringViewArray};
use arrow_ipc::writer::IpcWriteOptions;
use arrow_schema::{DataType, SchemaRef};
use tailrace::{ErrorKind, Format, ReadOptions, WriteOptions, blocking};

use super::*;
use crate::support::compare::assert_same_rows;
use crate::support::{corpus, python, random};

fn oracle(function: &str, paths: &[PathBuf]) -> String {
    python(
        "ipc.py",
        [OsString::from(function)]
            .into_iter()
            .chain(paths.iter().map(Into::into)),
    )
}

fn save(directory: &Path, name: impl std::fmt::Display, bytes: &[u8]) -> PathBuf {
    let extension = if bytes.starts_with(b"ARROW1") {
        "arrow"
    } else {
        "arrows"
    };
    let path = directory.join(format!("{name}.{extension}"));
    std::fs::write(&path, bytes).unwrap();
    path
}

#[test]
fn the_corpus_has_pyarrows_values_when_read_and_when_rewritten() {
    let directory = tempfile::tempdir().unwrap();
    let mut pairs = Vec::new();
    for (index, file) in corpus("ipc-file")
        .into_iter()
        .chain(corpus("ipc-stream"))
        .enumerate()
    {
        let (schema, batches) = read(&*file.path, ReadOptions::new()).unwrap();
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        assert_eq!(Some(rows as u64), file.rows, "{:?}", file.path);
        assert_eq!(
            Some(
                blocking::inspect(&*file.path, ReadOptions::new())
                    .unwrap()
                    .rows
            ),
            file.rows
        );
        // arrow-rs carries what was read to pyarrow, so that a fault in our writer cannot hide one.
        let carried = [
            batches.clone(),
            vec![RecordBatch::new_empty(schema.clone())],
        ]
        .concat();
        let mut copies = vec![arrow_rs_write(
            Format::IpcStream,
            &carried,
            IpcWriteOptions::default(),
        )];
        // pyarrow compares the dictionaries too.
        let options = WriteOptions::new().compression(CODECS[index % 3]);
        let options = options.set("ipc.drop-unused-values", "false").unwrap();
        copies
            .extend(BOTH.map(|format| write(format, &schema, &batches, options.clone()).unwrap()));
        for copy in copies {
            let name = format!(
                "{}-{}",
                pairs.len(),
                file.path.file_stem().unwrap().display()
            );
            pairs.extend([file.path.clone(), save(directory.path(), name, &copy)]);
        }
    }
    // 91 files and 91 streams, with three copies of each.
    assert_eq!(oracle("same", &pairs).trim(), (182 * 3).to_string());
}

/// A table of any types, and its bytes in each format that can hold it.
fn random_table(seed: u64) -> (SchemaRef, Vec<RecordBatch>, Vec<Bytes>) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let schema = random::schema(&mut rng, &|_: &DataType| true);
    let batches = random::batches(&mut rng, &schema, 40);
    let options = WriteOptions::new().compression(CODECS[seed as usize % 3]);
    let written = BOTH.into_iter().filter_map(|format| {
        match write(format, &schema, &batches, options.clone()) {
            Err(refusal)
                if format == Format::IpcFile
                    && refusal.to_string().contains("file has one dictionary") =>
            {
                None
            }
            written => Some(written.unwrap_or_else(|cause| panic!("seed {seed}: {cause}"))),
        }
    });
    let written = written.collect();
    (schema, batches, written)
}

#[test]
fn random_tables_go_to_arrow_rs_and_come_back_from_us() {
    let mut files = 0;
    for seed in 0..150 {
        println!("seed {seed}");
        let (schema, batches, written) = random_table(seed);
        files += written.len() - 1;
        for bytes in written {
            assert_same_rows(&arrow_rs_read(&bytes), &batches);
            let (read_schema, read_batches) = read(bytes.clone(), ReadOptions::new()).unwrap();
            assert_eq!(read_schema, schema);
            assert_same_rows(&read_batches, &batches);
            assert_same_rows(
                &read(bytes, ReadOptions::new().views(true)).unwrap().1,
                &batches,
            );
        }
    }
    assert!(files > 120, "only {files} tables could be files");
}

#[test]
fn random_tables_pass_through_pyarrow() {
    let directory = tempfile::tempdir().unwrap();
    let mut paths = Vec::new();
    let mut tables = Vec::new();
    for seed in 1000..1100 {
        let (_, batches, written) = random_table(seed);
        for bytes in written {
            paths.push(save(directory.path(), seed, &bytes));
            tables.push(batches.clone());
        }
    }
    oracle("rewrite", &paths);
    for (path, batches) in paths.iter().zip(tables) {
        println!("{path:?}");
        assert_same_rows(
            &batches_of(format!("{}.again", path.display()).as_str()),
            &batches,
        );
    }
}

#[test]
fn polars_reads_changing_dictionaries_and_raw_buffers_and_we_read_polars() {
    let mut rng = fastrand::Rng::with_seed(1);
    let batches = [0, 1, 2].map(|batch| {
        let words: Vec<_> = (0..200)
            .map(|row| format!("word {}", batch * 5 + row % 9))
            .collect();
        let dictionary: DictionaryArray<Int16Type> = words.iter().map(String::as_str).collect();
        let views = StringViewArray::from_iter(
            (0..200).map(|row| (row % 7 > 0).then(|| "é".repeat(row % 20))),
        );
        let noise = Decimal128Array::from_iter_values((0..200).map(|_| rng.i128(..) >> 2));
        let columns: [(_, ArrayRef); 3] = [
            ("d", Arc::new(dictionary)),
            ("v", Arc::new(views)),
            ("x", Arc::new(noise)),
        ];
        RecordBatch::try_from_iter(columns).unwrap()
    });
    let directory = tempfile::tempdir().unwrap();
    let files = BOTH.map(|format| {
        CODECS.map(|codec| {
            save(
                directory.path(),
                codec,
                &compressed(format, codec, &batches),
            )
        })
    });
    oracle("with_polars", files.as_flattened());
    for path in files.as_flattened() {
        assert_same_rows(&arrow_rs_read(&std::fs::read(path).unwrap()), &batches);
        let theirs = Bytes::from(std::fs::read(format!("{}.polars", path.display())).unwrap());
        assert_same_rows(&batches_of(theirs.clone()), &batches);
        let torn = theirs.slice(..theirs.len() - 3);
        assert_same_rows(
            &read(torn, ReadOptions::new().salvage(true)).unwrap().1,
            &batches,
        );
    }
}

#[test]
fn large_lz4_frames_that_did_not_shrink_are_read() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("noise.arrow");
    oracle("noise", std::slice::from_ref(&path));
    assert!(batches_of(path.as_path()) == arrow_rs_read(&std::fs::read(&path).unwrap()));
}

#[test]
fn old_framing_old_compression_and_footer_metadata_are_read() {
    let directory = tempfile::tempdir().unwrap();
    oracle("unusual", &[directory.path().into()]);
    for name in ["legacy", "v4-lz4", "v4-zstd"] {
        for extension in ["arrow", "arrows"] {
            let path = directory.path().join(format!("{name}.{extension}"));
            assert_eq!(
                batches_of(path),
                [numbers(0..300), numbers(300..500)],
                "{name}.{extension}"
            );
        }
    }
    let reader =
        blocking::Reader::open(directory.path().join("footer.arrow"), ReadOptions::new()).unwrap();
    assert_eq!(
        reader.metadata(),
        [("by".to_owned(), Bytes::from("pyarrow"))]
    );
    for (name, words) in [
        ("v1.feather", "Feather version 1"),
        ("tensor", "tensor, not a table"),
    ] {
        let refusal = read(directory.path().join(name), ReadOptions::new()).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Unsupported);
        assert!(refusal.to_string().contains(words), "{refusal}");
    }
}

#[test]
fn footer_metadata_reaches_pyarrow_and_a_stream_refuses_it() {
    let batch = numbers(0..3);
    let directory = tempfile::tempdir().unwrap();
    let options = WriteOptions::new()
        .set("ipc.metadata:Origin", "sensor 7")
        .unwrap();
    let file = write(Format::IpcFile, &batch.schema(), &[], options.clone()).unwrap();
    assert_eq!(
        oracle("footer", &[save(directory.path(), "a", &file)]).trim(),
        "{b'Origin': b'sensor 7'}"
    );
    assert_eq!(
        write(Format::IpcStream, &batch.schema(), &[], options)
            .unwrap_err()
            .kind(),
        ErrorKind::Usage
    );
}
