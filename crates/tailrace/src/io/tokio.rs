//! Sources and destinations with tokio's I/O traits.

use std::io::{self, IoSlice, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

use super::destination::Destination;
use super::source::Source;

impl Source {
    /// Like [`reader`](Self::reader), for tokio's trait. It needs the feature `tokio`.
    pub fn tokio_reader(reader: impl AsyncRead + Send + 'static) -> Self {
        Self::reader(Compat::new(reader))
    }

    /// Like [`seekable`](Self::seekable), for tokio's traits. It needs the feature `tokio`.
    pub fn tokio_seekable(reader: impl AsyncRead + AsyncSeek + Send + 'static) -> Self {
        Self::seekable(Compat::new(reader))
    }
}

impl Destination {
    /// Like [`writer`](Self::writer), for tokio's trait. It needs the feature `tokio`.
    pub fn tokio_writer(writer: impl AsyncWrite + Send + 'static) -> Self {
        Self::writer(Compat::new(writer))
    }
}

struct Compat<T> {
    inner: Pin<Box<T>>,
    is_seeking: bool,
}

impl<T> Compat<T> {
    fn new(inner: T) -> Self {
        Self {
            inner: Box::pin(inner),
            is_seeking: false,
        }
    }
}

impl<T: AsyncRead> futures::AsyncRead for Compat<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(buffer);
        self.inner
            .as_mut()
            .poll_read(cx, &mut buffer)
            .map_ok(|()| buffer.filled().len())
    }
}

impl<T: AsyncSeek> futures::AsyncSeek for Compat<T> {
    fn poll_seek(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        to: SeekFrom,
    ) -> Poll<io::Result<u64>> {
        if !self.is_seeking {
            ready!(self.inner.as_mut().poll_complete(cx))?;
            self.inner.as_mut().start_seek(to)?;
            self.is_seeking = true;
        }
        let position = ready!(self.inner.as_mut().poll_complete(cx));
        self.is_seeking = false;
        Poll::Ready(position)
    }
}

impl<T: AsyncWrite> futures::AsyncWrite for Compat<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.inner.as_mut().poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.inner.as_mut().poll_write_vectored(cx, slices)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.inner.as_mut().poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.inner.as_mut().poll_shutdown(cx)
    }
}
