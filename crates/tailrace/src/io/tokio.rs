//! Destinations with tokio's I/O traits.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::AsyncWrite;

use super::destination::Destination;

impl Destination {
    /// Like [`writer`](Self::writer), for tokio's trait. It needs the feature `tokio`.
    pub fn tokio_writer(writer: impl AsyncWrite + Send + 'static) -> Self {
        Self::writer(VectoredCompat(Box::pin(writer)))
    }
}

/// `tokio_util::compat` does not forward vectored writes, so it would make a system call for each
/// buffer of a batch.
struct VectoredCompat<W>(Pin<Box<W>>);

impl<W: AsyncWrite> futures::AsyncWrite for VectoredCompat<W> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.as_mut().poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.0.as_mut().poll_write_vectored(cx, slices)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_shutdown(cx)
    }
}
