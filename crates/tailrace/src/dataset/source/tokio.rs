//! Sources with tokio's I/O traits.

use tokio::io::{AsyncRead, AsyncSeek};
use tokio_util::compat::TokioAsyncReadCompatExt;

use super::Source;

impl Source {
    /// Like [`reader`](Self::reader), for tokio's trait. It needs the feature `tokio`.
    pub fn tokio_reader(reader: impl AsyncRead + Send + 'static) -> Self {
        Self::reader(reader.compat())
    }

    /// Like [`seekable`](Self::seekable), for tokio's traits. It needs the feature `tokio`.
    pub fn tokio_seekable(reader: impl AsyncRead + AsyncSeek + Send + 'static) -> Self {
        Self::seekable(reader.compat())
    }
}
