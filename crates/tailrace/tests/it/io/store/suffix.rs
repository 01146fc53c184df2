//! One request gives the size, the format and the footer, where the server has suffix ranges.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, RecordBatch};
use bytes::Bytes;
use tailrace::blocking::{Dataset, Reader};
use tailrace::{ErrorKind, Format, ReadOptions, Scan};

use super::http::partial;
use super::proxy::{Proxy, Request, reply};
use super::server::{behind, direct, reading, writing};
use super::{assert_holds, batches, upload};
use crate::support::tables::{grouped_file, schema};
use crate::support::{BINARY_FORMATS, read};

const ROWS: i64 = 50_000;
const WITH_FOOTERS: [(Format, &str); 2] =
    [(Format::Parquet, "parquet"), (Format::IpcFile, "arrow")];

fn file(format: Format) -> Bytes {
    grouped_file(format, &batches(ROWS))
}

fn serving(file: Bytes) -> Proxy {
    Proxy::start(move |request, _| partial(request, &file, "etag: \"1\""))
}

/// The requests that it takes to learn the schema.
fn requests_to_open(url: &str, options: ReadOptions, server: &Proxy) -> usize {
    let before = server.requests("", "").len();
    let reader = Reader::open(url, options.limit(0)).unwrap();
    assert_eq!(reader.schema().fields(), schema().fields());
    server.requests("", "").len() - before
}

#[test]
fn a_file_with_a_footer_is_opened_in_one_request() {
    for (format, extension) in WITH_FOOTERS {
        // Without an extension, only the first bytes tell the format.
        for (name, requests) in [(format!("a.{extension}"), 1), (extension.to_owned(), 2)] {
            let (store, url) = (behind(|_, _| None), format!("s3://lake/suffix/{name}"));
            upload(&url, ROWS, writing(&direct()).format(format)).unwrap();
            assert_eq!(
                requests_to_open(&url, reading(&store.url), &store),
                requests,
                "{url}"
            );
            assert_holds(&url, ROWS, reading(&store.url));

            let server = serving(file(format));
            let url = format!("{}/{name}", server.url);
            assert_eq!(
                requests_to_open(&url, ReadOptions::new(), &server),
                requests,
                "{url}"
            );
            assert_holds(&url, ROWS, ReadOptions::new());
        }
    }
}

#[test]
fn a_small_object_is_read_in_one_request_and_asked_for_again_by_each_scan() {
    for format in BINARY_FORMATS {
        let (store, url) = (
            behind(|_, _| None),
            format!("s3://lake/suffix/small-{format}"),
        );
        upload(&url, 100, writing(&direct()).format(format)).unwrap();
        assert_holds(&url, 100, reading(&store.url));
        assert_eq!(store.requests("", "").len(), 1, "{format}");
        let dataset = Dataset::open(&url, reading(&direct())).unwrap();
        upload(&url, 200, writing(&direct()).format(format)).unwrap();
        let error = dataset
            .scan(Scan::new())
            .unwrap()
            .next()
            .unwrap()
            .unwrap_err();
        assert_eq!(tailrace::Error::from(error).kind(), ErrorKind::Changed);
    }
}

#[test]
fn the_bytes_decide_the_format_whatever_the_name() {
    for format in BINARY_FORMATS {
        let server = serving(file(format));
        for (named, extension) in WITH_FOOTERS {
            let url = format!("{}/a.{extension}", server.url);
            assert_holds(&url, ROWS, ReadOptions::new());
            let required = read(&url, ReadOptions::new().format(named));
            assert_eq!(required.is_ok(), named == format, "{format} as {named}");
        }
    }
}

#[test]
fn a_server_that_refuses_or_mistakes_a_suffix_is_still_read_by_ranges() {
    type Answer = fn(&[u8]) -> Vec<u8>;
    let answers: [Answer; 7] = [
        |_| Vec::new(),
        |_| reply(500, "", b""),
        |_| reply(400, "", b""),
        |_| reply(416, "", b""),
        |_| reply(501, "", b""),
        |file| reply(200, "accept-ranges: bytes\r\n", file),
        |file| {
            let place = format!("content-range: bytes 0-999/{}\r\n", file.len());
            reply(206, &place, &file[..1000])
        },
    ];
    let url = "s3://lake/suffix/refused.arrow";
    upload(url, ROWS, writing(&direct())).unwrap();
    let file = file(Format::IpcFile);
    for answer in answers {
        let (whole, file) = (file.clone(), file.clone());
        let refuse = move |request: &Request| request.suffix().map(|_| answer(&whole));
        let also_refuse = refuse.clone();
        let store = behind(move |request, _| also_refuse(request));
        assert_holds(url, ROWS, reading(&store.url));
        assert_eq!(store.requests("HEAD", "").len(), 1);

        let server = Proxy::start(move |request, _| {
            refuse(request).unwrap_or_else(|| partial(request, &file, "etag: \"1\""))
        });
        assert_holds(format!("{}/a.arrow", server.url), ROWS, ReadOptions::new());
        let later = &server.requests("", "")[1..];
        assert!(later.len() > 2 && later.iter().all(|it| it.range().is_some()));
    }
}

#[test]
fn a_stream_whose_last_value_is_a_parquet_file_is_still_a_stream() {
    let mut inner = file(Format::Parquet).to_vec();
    // The stream then needs no padding after it.
    inner.splice(
        4..4,
        vec![0; inner.len().next_multiple_of(64) - inner.len()],
    );
    let values = Arc::new(BinaryArray::from_iter_values([inner])) as ArrayRef;
    let batch = RecordBatch::try_from_iter([("file", values)]).unwrap();
    let mut writer = arrow_ipc::writer::StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    let stream = Bytes::from(writer.get_ref().clone());
    assert!(stream.ends_with(b"PAR1"));
    let server = serving(stream);
    let reader = Reader::open(format!("{}/stream", server.url), ReadOptions::new()).unwrap();
    assert_eq!(reader.schema(), batch.schema());
}
