//! A destination that the caller implements.

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{self, BoxFuture};

use super::DestinationBackend;
use super::output::{Output, OutputContext};
use crate::error::Result;
use crate::options::WriteOptions;
use crate::runtime::budget::Reservation;

/// Your own destination that publishes a whole file or nothing.
/// See [`Destination::upload`](crate::Destination::upload).
///
/// The calls come one after another. The last is a `commit` that succeeds, or else `abort`. Only
/// if [`Writer::create`](crate::Writer::create) fails is it dropped without any call.
///
/// ```
/// use futures::{FutureExt, channel::mpsc::UnboundedSender, future::BoxFuture};
/// use tailrace::{Error, ErrorKind, Result, Upload, bytes::Bytes};
///
/// /// Sends the file down a channel once it is whole.
/// struct Parcel(Vec<Bytes>, UnboundedSender<Vec<u8>>);
///
/// impl Upload for Parcel {
///     fn write(&mut self, chunks: Vec<Bytes>) -> BoxFuture<'_, Result<()>> {
///         self.0.extend(chunks);
///         async { Ok(()) }.boxed()
///     }
///
///     fn commit(&mut self) -> BoxFuture<'_, Result<()>> {
///         let sent = self.1.unbounded_send(self.0.concat());
///         async { sent.map_err(|cause| Error::wrap(ErrorKind::Io, cause)) }.boxed()
///     }
///
///     fn abort(&mut self) -> BoxFuture<'_, Result<()>> {
///         self.0.clear();
///         async { Ok(()) }.boxed()
///     }
/// }
/// ```
pub trait Upload: Send + 'static {
    /// Appends `chunks` to what is staged. The writer's budget stops counting them when this
    /// returns, so waiting here is what stalls the producer. It is cancelled before an `abort`.
    fn write(&mut self, chunks: Vec<Bytes>) -> BoxFuture<'_, Result<()>>;

    /// Publishes what is staged. It is never cancelled.
    fn commit(&mut self) -> BoxFuture<'_, Result<()>>;

    /// Removes what is staged. It is never cancelled, and [`Writer::abort`](crate::Writer::abort)
    /// gives its failure.
    fn abort(&mut self) -> BoxFuture<'_, Result<()>>;
}

impl DestinationBackend for Box<dyn Upload> {
    fn open<'a>(
        self: Box<Self>,
        _: &'a WriteOptions,
        _: &'a OutputContext,
    ) -> BoxFuture<'a, Result<Box<dyn Output>>> {
        future::ok(self as _).boxed()
    }

    /// The caller may have begun the upload before it came here.
    fn abandon(mut self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move { Upload::abort(&mut **self).await })
    }
}

impl Output for Box<dyn Upload> {
    fn write(&mut self, chunks: Vec<Bytes>, reservation: Reservation) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let _reservation = reservation;
            Upload::write(&mut **self, chunks).await
        })
    }

    fn commit(&mut self) -> BoxFuture<'_, Result<()>> {
        Upload::commit(&mut **self)
    }

    fn abort(&mut self, _: Bytes) -> BoxFuture<'_, Result<()>> {
        Upload::abort(&mut **self)
    }
}
