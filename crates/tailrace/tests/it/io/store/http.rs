use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use tailrace::{ErrorKind, Format, ReadOptions, WriteOptions, blocking};

use super::proxy::{Proxy, Request, reply};
use super::{assert_holds, batches, upload};
use crate::support::{FORMATS, read, tables};

const ROWS: i64 = 30_000;

fn file(format: Format) -> Bytes {
    tables::grouped_file(format, &batches(ROWS))
}

fn options() -> ReadOptions {
    ReadOptions::new().store_option("max_retries", "2")
}

pub(super) fn partial(request: &Request, file: &[u8], validator: &str) -> Vec<u8> {
    let (first, last) = match request.suffix() {
        Some(bytes) => (file.len().saturating_sub(bytes), file.len() - 1),
        None => request.range().unwrap(),
    };
    let headers = format!(
        "content-range: bytes {first}-{last}/{}\r\n{validator}\r\n",
        file.len()
    );
    reply(206, &headers, &file[first..=last])
}

fn chunked(file: &[u8], ending: &str) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 200 X\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n{:x}\r\n",
        file.len()
    );
    [head.as_bytes(), file, ending.as_bytes()].concat()
}

#[test]
fn ranges_are_asked_for_with_the_url_as_it_was_signed() {
    for format in FORMATS {
        let file = file(format);
        let server = Proxy::start(move |request, _| partial(request, &file, "etag: \"1\""));
        let url = server.url.replace("//", "//me:p%40ss@") + "/a%2Fb?sig=x%2By&z=*";
        assert_holds(url, ROWS, options().format(format));
        let requests = server.requests("", "");
        assert!(requests.len() > 1);
        for request in requests {
            assert_eq!(request.line, "GET /a%2Fb?sig=x%2By&z=* HTTP/1.1");
            assert_eq!(request.header("authorization"), Some("Basic bWU6cEBzcw=="));
        }
    }
}

#[test]
fn a_server_without_ranges_or_length_is_a_pipe() {
    for format in FORMATS {
        for has_length in [true, false] {
            let file = file(format);
            let server = Proxy::start(move |_, _| match has_length {
                true => reply(200, "", &file),
                false => chunked(&file, "\r\n0\r\n\r\n"),
            });
            assert_holds(
                format!("{}/data", server.url),
                ROWS,
                options().format(format),
            );
            assert_eq!(server.requests("", "").len(), 1);
        }
    }
}

#[test]
fn a_pipe_cut_between_blocks_is_an_error() {
    let file = file(Format::Avro);
    let server = Proxy::start(move |_, _| chunked(&file, "\r\n"));
    assert_eq!(
        read(format!("{}/data", server.url), options())
            .unwrap_err()
            .kind(),
        ErrorKind::Io
    );
}

#[test]
fn a_503_and_a_cut_body_are_tried_again() {
    let file = file(Format::IpcFile);
    let server = Proxy::start(move |request, earlier| {
        let whole = partial(request, &file, "etag: W/\"1\"");
        assert!(request.header("if-match").is_none());
        match earlier
            .iter()
            .filter(|it| it.range() == request.range())
            .count()
        {
            0 => reply(503, "", b""),
            1 => whole[..whole.len() - 1].to_vec(),
            _ => whole,
        }
    });
    assert_holds(format!("{}/data", server.url), ROWS, options());
}

#[test]
fn a_replaced_file_is_an_error_though_the_server_ignores_conditions() {
    for header in ["etag", "last-modified"] {
        let file = file(Format::Parquet);
        let server = Proxy::start(move |request, earlier| {
            partial(
                request,
                &file,
                &format!("{header}: \"{}\"", !earlier.is_empty()),
            )
        });
        let error = read(format!("{}/data", server.url), options()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Changed, "{error}");
    }
}

#[test]
fn errors_give_the_status_and_no_secret() {
    let cases = [
        (403, ErrorKind::PermissionDenied),
        (404, ErrorKind::NotFound),
        (500, ErrorKind::Io),
    ];
    for (status, kind) in cases {
        let server = Proxy::start(move |request, _| reply(status, "", request.line.as_bytes()));
        let url = server.url.replace("//", "//me:hunter2@") + "/data?token=hunter2";
        let error = read(&url, options()).unwrap_err();
        assert_eq!(
            (error.kind(), error.file()),
            (kind, Some(&*format!("{}/data", server.url)))
        );
        assert!(error.to_string().contains(&status.to_string()));
        let unwritable = upload(&url, 10, WriteOptions::new().format(Format::Avro)).unwrap_err();
        assert_eq!(unwritable.kind(), ErrorKind::Usage);
        assert!(!format!("{error:?} {unwritable:?}").contains("hunter2"));
    }
}

#[test]
fn a_redirect_takes_no_secret_to_another_host() {
    let file = file(Format::Parquet);
    let second = Proxy::start(move |request, _| partial(request, &file, "etag: \"1\""));
    let location = format!("location: {}/moved\r\n", second.url);
    let first = Proxy::start(move |_, _| reply(302, &location, b""));
    let url = first.url.replace("//", "//me:hunter2@") + "/data?token=hunter2";
    assert_holds(url, ROWS, options());
    for request in second.requests("", "") {
        assert_eq!(request.line, "GET /moved HTTP/1.1");
        assert_eq!(
            [request.header("referer"), request.header("authorization")],
            [None; 2]
        );
    }
}

#[test]
fn a_split_of_a_file_that_was_replaced_by_one_of_its_size_is_an_error() {
    let (file, version) = (file(Format::Parquet), Arc::new(AtomicUsize::new(0)));
    let current = Arc::clone(&version);
    let server =
        Proxy::start(move |request, _| partial(request, &file, &format!("etag: \"{current:?}\"")));
    let splits = blocking::splits(format!("{}/a.parquet", server.url), options(), 1).unwrap();
    read(splits[0].clone(), options()).unwrap();
    version.store(1, Ordering::SeqCst);
    let error = read(splits[0].clone(), options()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Changed, "{error}");
}
