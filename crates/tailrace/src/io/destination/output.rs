//! One open output file, staged or in place.

use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;

use super::in_place::{After, InPlace};
use crate::commit::guard::CommitGuard;
use crate::commit::staged::Staged;
use crate::error::{Error, Result, error};
use crate::io::local::temp_file::StagedFile;
use crate::runtime::budget::{Budget, Reservation};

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

/// What the outputs of one writer share.
#[derive(Clone)]
#[cfg_attr(not(feature = "object-store"), expect(dead_code))]
pub(crate) struct Context {
    pub(crate) gate: CommitGuard,
    pub(crate) budget: Budget,
    /// Makes a token for memory that will be freed without more input, so the writer can wait for it.
    pub(crate) busy: Arc<dyn Fn() -> Box<dyn Send> + Send + Sync>,
    /// Whether outputs end by being prepared.
    pub(crate) is_deferred: bool,
}

/// After the writes come `end`, `drain`, and `commit` or `prepare`. Only those last two are never
/// cancelled, unless the output is in place. An `abort` follows any failure or cancelling.
pub(crate) enum Output {
    File(StagedFile),
    #[cfg(feature = "object-store")]
    Object(Box<crate::io::store::ObjectUpload>),
    Staged(Box<dyn Upload>),
    InPlace(InPlace),
}

impl Output {
    pub(crate) fn is_staged(&self) -> bool {
        !matches!(self, Self::InPlace(_))
    }

    /// `_charge` counts the chunks for as long as they are held.
    pub(crate) async fn write(&mut self, chunks: Vec<Bytes>, _charge: Reservation) -> Result<()> {
        match self {
            Self::File(file) => file.write(&chunks),
            #[cfg(feature = "object-store")]
            Self::Object(upload) => upload.write(chunks, _charge).await,
            Self::Staged(upload) => upload.write(chunks).await,
            Self::InPlace(wire) => wire.send(chunks, After::Nothing).await,
        }
    }

    /// Waits for earlier writes to leave memory, if the budget is full.
    pub(crate) async fn make_room(&mut self) -> Result<()> {
        match self {
            #[cfg(feature = "object-store")]
            Self::Object(upload) => upload.make_room().await,
            _ => Ok(()),
        }
    }

    pub(crate) async fn flush(&mut self) -> Result<()> {
        match self {
            Self::InPlace(wire) => wire.send(Vec::new(), After::Flush).await,
            _ => Ok(()),
        }
    }

    /// Starts sending what was held back.
    pub(crate) async fn end(&mut self) -> Result<()> {
        match self {
            #[cfg(feature = "object-store")]
            Self::Object(upload) => upload.end().await,
            _ => Ok(()),
        }
    }

    /// Waits for what is being sent.
    pub(crate) async fn drain(&mut self) -> Result<()> {
        match self {
            #[cfg(feature = "object-store")]
            Self::Object(upload) => upload.drain().await,
            _ => Ok(()),
        }
    }

    pub(crate) async fn commit(&mut self, gate: &CommitGuard) -> Result<()> {
        gate.pass(|_| Ok(()))?;
        match self {
            Self::File(file) => file.publish(),
            #[cfg(feature = "object-store")]
            Self::Object(upload) => upload.commit().await,
            Self::Staged(upload) => upload.commit().await,
            Self::InPlace(wire) => wire.send(Vec::new(), After::Close).await,
        }
    }

    pub(crate) async fn prepare(&mut self) -> Result<Staged> {
        match self {
            Self::File(file) => file.prepare(),
            #[cfg(feature = "object-store")]
            Self::Object(upload) => upload.prepare().await,
            _ => Err(cannot_defer()),
        }
    }

    /// The gate is shut by now, which has removed a local file.
    pub(crate) async fn abort(&mut self, torn_ending: Bytes) -> Result<()> {
        match self {
            Self::File(_) => Ok(()),
            #[cfg(feature = "object-store")]
            Self::Object(upload) => upload.abort().await,
            Self::Staged(upload) => upload.abort().await,
            Self::InPlace(wire) => {
                wire.abort(torn_ending).await;
                Ok(())
            }
        }
    }
}

pub(crate) fn cannot_defer() -> Error {
    error!(
        Usage,
        "only the commit of a file or an object can be deferred"
    )
}
