//! An object or a prefix in a store, as a destination.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use object_store::ObjectStore;
use object_store::path::Path;

use super::upload::ObjectUpload;
use crate::error::Result;
use crate::io::destination::directory::OutputDirectory;
use crate::io::destination::output::{Output, OutputContext};
use crate::io::destination::staged::Staged;
use crate::io::destination::{Destination, DestinationBackend, Storage, may_replace};
use crate::io::store::object::Object;
use crate::options::WriteOptions;

impl Destination {
    /// An object in any store, or the prefix of a [directory](Self::folder) there.
    /// It needs the feature `object-store`.
    pub fn object(store: Arc<dyn ObjectStore>, path: impl Into<Path>) -> Self {
        let object = Object::new(store, path.into());
        Self::new(
            object.name(),
            Box::new(ObjectDestination::InOwnStore(object)),
        )
    }
}

/// The back end for a URL.
pub(crate) fn backend(url: String) -> Box<dyn DestinationBackend> {
    Box::new(ObjectDestination::Url(url))
}

enum ObjectDestination {
    Url(String),
    InOwnStore(Object),
}

impl ObjectDestination {
    fn connect(self, options: &WriteOptions) -> Result<Object> {
        match self {
            Self::Url(url) => Object::for_writing(&url, &options.store),
            Self::InOwnStore(object) => Ok(object.on(&options.store)),
        }
    }
}

impl DestinationBackend for ObjectDestination {
    fn storage(&self) -> Storage {
        Storage::ObjectStore
    }

    fn is_named_as_directory(&self) -> bool {
        let is_bucket = |url: &str| url.matches('/').count() == 2;
        matches!(self, Self::Url(url) if url.ends_with('/') || is_bucket(url))
    }

    fn open<'a>(
        self: Box<Self>,
        options: &'a WriteOptions,
        context: &'a OutputContext,
    ) -> BoxFuture<'a, Result<Box<dyn Output>>> {
        Box::pin(async move {
            let object = self.connect(options)?;
            let may_replace =
                may_replace(false, options)? || may_replace(object.exists().await?, options)?;
            Ok(Box::new(ObjectUpload::new(object, may_replace, options, context)?) as _)
        })
    }

    fn into_directory(self: Box<Self>, options: &WriteOptions) -> Result<Box<dyn OutputDirectory>> {
        Ok(Box::new(Prefix(self.connect(options)?)))
    }
}

struct Prefix(Object);

impl OutputDirectory for Prefix {
    fn has_atomic_failures(&self) -> bool {
        false
    }

    fn children(&self) -> BoxFuture<'_, Result<Vec<String>>> {
        self.0.children().boxed()
    }

    fn open(
        &self,
        name: &str,
        options: &WriteOptions,
        context: &OutputContext,
    ) -> Result<Box<dyn Output>> {
        Ok(Box::new(ObjectUpload::new(
            self.0.child(name)?,
            false,
            options,
            context,
        )?))
    }

    fn put<'a>(&'a self, name: &'a str, text: &'static str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { self.0.child(name)?.put(vec![text.into()], true).await })
    }

    fn delete<'a>(&'a self, names: &'a [String]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let objects = names
                .iter()
                .map(|name| self.0.child(name))
                .collect::<Result<_>>()?;
            self.0.delete(objects).await
        })
    }

    fn name_of(&self, staged: &Staged) -> Option<String> {
        let target = match staged {
            Staged::Upload(upload) => &upload.url,
            Staged::Object(object) => &object.target,
            Staged::File(_) => return None,
        };
        let name = target.rsplit('/').next()?;
        (self.0.child(name).ok()?.name() == *target).then(|| name.to_owned())
    }

    fn connect(&self, staged: &mut Staged) {
        if let Some(store) = self.0.own_store() {
            staged.set_store(store);
        }
    }
}
