//! Ranged reads from anything that can read and seek.

use std::io::SeekFrom;
use std::ops::Range;
use std::pin::Pin;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::lock::Mutex;
use futures::stream::BoxStream;
use futures::{AsyncRead, AsyncReadExt, AsyncSeek, AsyncSeekExt, FutureExt, StreamExt};

use super::remote::RangedRead;
use crate::error::Result;

pub(crate) struct Seekable<R>(Mutex<Pin<Box<R>>>);

impl<R> Seekable<R> {
    pub(crate) fn new(reader: R) -> Self {
        Self(Mutex::new(Box::pin(reader)))
    }
}

impl<R: AsyncRead + AsyncSeek + Send + 'static> RangedRead for Seekable<R> {
    fn size(&self) -> BoxFuture<'_, Result<u64>> {
        async { Ok(self.0.lock().await.seek(SeekFrom::End(0)).await?) }.boxed()
    }

    fn read(&self, range: Range<u64>) -> BoxStream<'_, Result<Bytes>> {
        let read = async move {
            let mut reader = self.0.lock().await;
            let mut buffer = vec![0; (range.end - range.start) as usize];
            reader.seek(SeekFrom::Start(range.start)).await?;
            reader.read_exact(&mut buffer).await?;
            Ok(buffer.into())
        };
        read.into_stream().boxed()
    }
}
