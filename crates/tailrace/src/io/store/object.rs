//! A key in a bucket, and the single requests that can be made of it.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, stream};
use object_store::path::Path;
use object_store::{GetOptions, GetRange, ObjectMeta, ObjectStore, ObjectStoreExt};
use tokio::runtime::Handle;
use tracing::{debug, debug_span};

use super::client::Bucket;
use super::runtime::{self, Running};
use super::settings::Access;
use crate::error::{ErrorKind, Result, error};
use crate::io::location::{is_http, redact, split_scheme};
use crate::options::StoreOptions;
use crate::runtime::StallReporter;

/// An object, or the prefix of a directory.
#[derive(Clone)]
pub(crate) struct Object {
    pub(crate) bucket: Arc<Bucket>,
    pub(crate) path: Path,
    runtime: Option<Handle>,
}

impl Object {
    pub(crate) fn new(store: Arc<dyn ObjectStore>, path: Path) -> Self {
        Self {
            bucket: Bucket::of_user(store),
            path,
            runtime: None,
        }
    }

    /// The key is taken as it stands. A `Path` made from text would be percent-encoded.
    pub(crate) fn in_own_store(store: Arc<dyn ObjectStore>, key: &str) -> Result<Self> {
        Ok(Self::new(store, parse_key(key)?))
    }

    /// It may block, but makes no request.
    pub(crate) fn for_writing(url: &str, options: &StoreOptions) -> Result<Self> {
        Self::parse(url, options, Access::Write)
    }

    /// All that follows the bucket is the key as it stands, as the clouds' own tools take it.
    pub(crate) fn parse(url: &str, options: &StoreOptions, access: Access) -> Result<Self> {
        let (scheme, rest) = split_scheme(url).ok_or_else(|| error!(Usage, "this is no URL"))?;
        if is_http(&scheme) {
            return Err(error!(
                Usage,
                "an HTTP URL can only be read; write to s3://, gs:// or az://"
            ));
        }
        if redact(url).len() != url.len() {
            return Err(error!(
                Usage,
                "give credentials and signatures as store options or in the environment, not in the URL"
            ));
        }
        let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
        let path = parse_key(key)?;
        let bucket = Bucket::connect(&scheme, name, options, access)?;
        Ok(Self {
            bucket,
            path,
            runtime: options.runtime.clone(),
        })
    }

    /// Has its requests run on the runtime that `options` give, if they give one.
    pub(crate) fn on(mut self, options: &StoreOptions) -> Self {
        self.runtime = options.runtime.clone().or(self.runtime);
        self
    }

    /// Its URL, or its key in a user's own store.
    pub(crate) fn name(&self) -> String {
        match &self.bucket.url {
            Some(url) => format!("{url}/{}", self.path),
            None => self.path.to_string(),
        }
    }

    /// The store, if it is the user's own, which no URL leads back to.
    pub(crate) fn own_store(&self) -> Option<Arc<dyn ObjectStore>> {
        self.bucket
            .url
            .is_none()
            .then(|| Arc::clone(&self.bucket.store))
    }

    pub(crate) fn at(&self, path: Path) -> Self {
        Self {
            path,
            ..self.clone()
        }
    }

    pub(crate) fn at_key(&self, key: &str) -> Result<Self> {
        Ok(self.at(parse_key(key)?))
    }

    pub(crate) fn child(&self, name: &str) -> Result<Self> {
        self.at_key(&format!("{}/{name}", self.path))
    }

    pub(crate) fn runtime(&self) -> Result<Handle> {
        runtime::handle(self.runtime.as_ref())
    }

    /// Starts the request that `make` gives for this key. `operation` is its name in the log.
    pub(crate) fn start<T, F>(
        &self,
        operation: &'static str,
        make: impl FnOnce(Arc<dyn ObjectStore>, Path) -> F,
    ) -> Result<Running<T>>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let bucket = Arc::clone(&self.bucket);
        let runtime = self.runtime()?;
        let _span = debug_span!("store", operation, key = self.name()).entered();
        debug!("request");
        let _entered = runtime.enter();
        let request = make(Arc::clone(&bucket.store), self.path.clone());
        Ok(Running::start(&runtime, async move {
            let _reporter = StallReporter::start("the store");
            request.await.map_err(|error| bucket.error(error))
        }))
    }

    pub(crate) async fn head(&self) -> Result<Option<ObjectMeta>> {
        if self.path.is_root() {
            return Ok(None);
        }
        match self
            .start("head", |store, path| async move { store.head(&path).await })?
            .await
        {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    /// Like [`head`](Self::head), but the same request gets its last `bytes`. They are empty if the
    /// store has no suffix ranges.
    pub(crate) async fn tail(&self, bytes: u64) -> Result<Option<(ObjectMeta, Bytes)>> {
        if self.path.is_root() {
            return Ok(None);
        }
        let getting = self.start("get", |store, path| async move {
            let options = GetOptions {
                range: Some(GetRange::Suffix(bytes)),
                ..GetOptions::default()
            };
            let reply = store.get_opts(&path, options).await?;
            let found = reply.meta.clone();
            let asked = found.size.saturating_sub(bytes)..found.size;
            if reply.range != asked {
                return Ok(None);
            }
            let tail = reply.bytes().await?;
            Ok((tail.len() as u64 == asked.end - asked.start).then_some((found, tail)))
        });
        match getting?.await {
            Ok(Some(found)) => Ok(Some(found)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            // Stores refuse in many ways, even by hanging up, and an empty object has no range at all.
            _ => Ok(self.head().await?.map(|found| (found, Bytes::new()))),
        }
    }

    pub(crate) async fn exists(&self) -> Result<bool> {
        Ok(self.head().await?.is_some())
    }

    pub(crate) async fn require_absent(&self) -> Result<()> {
        match self.exists().await? {
            true => Err(error!(AlreadyExists, "the object exists")),
            false => Ok(()),
        }
    }

    /// The first `max_bytes` of an object that is not empty, or `None` if there is none.
    pub(crate) async fn get(&self, max_bytes: u64) -> Result<Option<Bytes>> {
        let getting = self.start("get", |store, path| async move {
            match max_bytes {
                u64::MAX => store.get(&path).await?.bytes().await,
                _ => store.get_range(&path, 0..max_bytes).await,
            }
        });
        match getting?.await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    pub(crate) async fn rename(&self, target: &Self, may_replace: bool) -> Result<()> {
        if !may_replace {
            target.require_absent().await?;
        }
        let target = target.path.clone();
        self.start("rename", |store, path| async move {
            store.rename(&path, &target).await
        })?
        .await
    }

    /// Deletes `objects`, which are in this one's bucket. They need not exist.
    pub(crate) async fn delete(&self, objects: Vec<Self>) -> Result<()> {
        if objects.is_empty() {
            return Ok(());
        }
        let paths = stream::iter(objects).map(|object| Ok(object.path)).boxed();
        let deleting = self.start("delete", |store, _| async move {
            let mut outcomes = store.delete_stream(paths);
            while let Some(outcome) = outcomes.next().await {
                if !matches!(outcome, Err(object_store::Error::NotFound { .. })) {
                    outcome?;
                }
            }
            Ok(())
        });
        deleting?.await
    }
}

fn parse_key(key: &str) -> Result<Path> {
    Path::parse(key).map_err(|_| {
        error!(
            Usage,
            "a key cannot have a control character, or a part that is empty, `.` or `..`"
        )
    })
}
