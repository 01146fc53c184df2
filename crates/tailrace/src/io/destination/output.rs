//! One open output file, staged or in place.

use std::path::Path;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{self, BoxFuture};

use super::guard::CommitGuard;
use super::staged::Staged;
use crate::error::{Error, Result, error};
use crate::runtime::budget::{Budget, InFlight, Reservation};

/// What the outputs of one writer share.
#[derive(Clone)]
#[cfg_attr(not(feature = "object-store-base"), expect(dead_code))]
pub(crate) struct OutputContext {
    pub(crate) guard: CommitGuard,
    pub(crate) budget: Budget,
    pub(crate) in_flight: InFlight,
    /// Whether outputs end by being prepared.
    pub(crate) is_deferred: bool,
}

/// After the writes come `end`, `drain`, and `commit` or `prepare`. Only those last two are never
/// cancelled, unless the output is in place. An `abort` follows any failure or cancelling.
///
/// Its methods may block.
pub(crate) trait Output: Send {
    /// Whether it stays invisible until it is committed.
    fn is_staged(&self) -> bool {
        true
    }

    /// `reservation` counts the chunks for as long as they are held.
    fn write(&mut self, chunks: Vec<Bytes>, reservation: Reservation) -> BoxFuture<'_, Result<()>>;

    /// Waits for earlier writes to leave memory, if the budget is full.
    fn make_room(&mut self) -> BoxFuture<'_, Result<()>> {
        done()
    }

    fn flush(&mut self) -> BoxFuture<'_, Result<()>> {
        done()
    }

    /// Starts sending what was held back.
    fn end(&mut self) -> BoxFuture<'_, Result<()>> {
        done()
    }

    /// Waits for what is being sent.
    fn drain(&mut self) -> BoxFuture<'_, Result<()>> {
        done()
    }

    fn commit(&mut self) -> BoxFuture<'_, Result<()>>;

    /// Where the name that the commit gave lasts only once the caller has synced a directory.
    fn directory_to_sync(&self) -> Option<&Path> {
        None
    }

    /// Chooses another name in the same directory for the commit, and returns whether it could.
    fn rename(&mut self, _name: &str) -> bool {
        false
    }

    /// Makes it durable, for a commit that may come from another process.
    fn prepare(&mut self) -> BoxFuture<'_, Result<Staged>> {
        future::err(cannot_defer()).boxed()
    }

    /// Removes what is staged, or appends `torn_ending` to what was written in place. The
    /// [`CommitGuard`] is closed by now, which has removed a local file.
    fn abort(&mut self, _torn_ending: Bytes) -> BoxFuture<'_, Result<()>> {
        done()
    }
}

pub(super) fn done() -> BoxFuture<'static, Result<()>> {
    future::ok(()).boxed()
}

pub(super) fn cannot_defer() -> Error {
    error!(
        Usage,
        "only the commit of a file or an object can be deferred"
    )
}
