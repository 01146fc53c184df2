//! Takes the place of `store/` in a build without object stores. Opening a URL names the feature.

use futures::FutureExt;
use futures::future::{self, BoxFuture};

use super::destination::directory::OutputDirectory;
use super::destination::output::{Output, OutputContext};
use super::destination::{DestinationBackend, Storage};
use super::source::address::Address;
use super::source::{Expected, Opened, SourceBackend, SourceOptions};
use crate::error::{Error, Result, error};
use crate::options::WriteOptions;

struct Unsupported;

pub(crate) fn source_backend(_: Address) -> Box<dyn SourceBackend> {
    Box::new(Unsupported)
}

pub(crate) fn destination_backend(_: String) -> Box<dyn DestinationBackend> {
    Box::new(Unsupported)
}

fn unsupported() -> Error {
    error!(
        Unsupported,
        "this build lacks the Cargo feature `object-store`"
    )
}

impl SourceBackend for Unsupported {
    fn open(self: Box<Self>, _: Expected, _: &SourceOptions) -> BoxFuture<'_, Result<Opened>> {
        future::err(unsupported()).boxed()
    }
}

impl DestinationBackend for Unsupported {
    fn storage(&self) -> Storage {
        Storage::ObjectStore
    }

    fn open<'a>(
        self: Box<Self>,
        _: &'a WriteOptions,
        _: &'a OutputContext,
    ) -> BoxFuture<'a, Result<Box<dyn Output>>> {
        future::err(unsupported()).boxed()
    }

    fn into_directory(self: Box<Self>, _: &WriteOptions) -> Result<Box<dyn OutputDirectory>> {
        Err(unsupported())
    }
}
