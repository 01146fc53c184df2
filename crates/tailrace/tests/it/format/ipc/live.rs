//! Streams that are read while they are being written.

use futures::{AsyncReadExt, AsyncWriteExt, StreamExt, TryStreamExt};
use smol::net::{TcpListener, TcpStream};
use tailrace::{Destination, Reader, Writer};

use super::*;
use crate::support::compare::assert_same_rows;
use crate::support::python_command;

#[test]
fn a_stream_goes_to_pyarrow_and_back_over_a_socket_one_batch_at_a_time() {
    smol::block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port().to_string();
        let mut peer = python_command("ipc.py")
            .args(["echo", &port])
            .spawn()
            .unwrap();
        let (socket, _) = listener.accept().await.unwrap();
        let options = WriteOptions::new()
            .format(Format::IpcStream)
            .compression(Codec::Lz4);
        let destination = Destination::writer(socket.clone());
        let mut writer = Writer::create(destination, numbers(0..0).schema(), options).unwrap();
        let mut reader = None;
        for batch in [numbers(0..3), numbers(3..9000), numbers(9000..9001)] {
            writer.write(batch.clone()).await.unwrap();
            writer.flush().await.unwrap();
            if reader.is_none() {
                reader = Some(
                    Reader::open(Source::reader(socket.clone()), ReadOptions::new())
                        .await
                        .unwrap(),
                );
            }
            assert_eq!(
                reader.as_mut().unwrap().next().await.unwrap().unwrap(),
                batch
            );
        }
        writer.finish().await.unwrap();
        assert!(reader.unwrap().next().await.is_none());
        drop((writer, socket));
        assert!(peer.wait().unwrap().success());
    });
}

#[test]
fn a_socket_keeps_the_bytes_after_the_end_marker() {
    smol::block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut sender = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        let (mut socket, _) = listener.accept().await.unwrap();
        let batches = [numbers(0..3), numbers(3..5)];
        let streams = batches
            .clone()
            .map(|batch| ours(Format::IpcStream, &[batch]));
        sender
            .write_all(&[&streams[0][..], &streams[1], b"bye"].concat())
            .await
            .unwrap();
        for batch in batches {
            let reader = Reader::open(Source::reader(socket.clone()), ReadOptions::new())
                .await
                .unwrap();
            assert_eq!(reader.try_collect::<Vec<_>>().await.unwrap(), [batch]);
        }
        let mut rest = [0; 3];
        socket.read_exact(&mut rest).await.unwrap();
        assert_eq!(&rest, b"bye");
    });
}

#[test]
fn a_file_that_another_process_writes_in_pieces_is_followed_to_its_end_marker() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut peer = python_command("ipc.py")
        .arg("drip")
        .arg(file.path())
        .spawn()
        .unwrap();
    assert_same_rows(
        &read(file.path(), ReadOptions::new().follow(true))
            .unwrap()
            .1,
        &[numbers(0..50)],
    );
    assert!(peer.wait().unwrap().success());
}

#[test]
fn an_aborted_live_stream_reads_as_cut_off() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("live.arrows");
    let batch = numbers(0..3);
    let mut writer =
        tailrace::blocking::Writer::create(&*path, batch.schema(), WriteOptions::new().live(true))
            .unwrap();
    writer.write(batch.clone()).unwrap();
    writer.flush().unwrap();
    assert_eq!(batches_of(&*path), std::slice::from_ref(&batch));
    writer.abort().unwrap();
    assert_eq!(
        read(&*path, ReadOptions::new()).unwrap_err().kind(),
        tailrace::ErrorKind::Truncated
    );
    assert_eq!(
        read(&*path, ReadOptions::new().salvage(true)).unwrap().1,
        [batch]
    );
}
