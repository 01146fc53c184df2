//! Reads ranges of one version of an object.

use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use futures::channel::mpsc::{self, UnboundedSender};
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use object_store::{GetOptions, ObjectMeta};

use super::object::Object;
use crate::error::{Error, ErrorKind, Result, error};
use crate::io::source::remote::RangedRead;

pub(super) struct PinnedObject {
    object: Object,
    size: u64,
    /// If it was not known on opening, the first reply settles it.
    tag: OnceLock<String>,
    /// Stands in for the tag in a store that gives none.
    modified: OnceLock<Option<i64>>,
}

impl PinnedObject {
    pub(super) fn new(object: Object, size: u64, tag: Option<String>) -> Self {
        let tag = tag.map(OnceLock::from).unwrap_or_default();
        Self {
            object,
            size,
            tag,
            modified: OnceLock::new(),
        }
    }

    /// Sends the body to `chunks` as it comes, unbounded, so that no reader holds a request open. It
    /// is of this version only if the result says so.
    async fn fetch(&self, range: Range<u64>, chunks: UnboundedSender<Bytes>) -> Result<()> {
        let options = GetOptions {
            if_match: self.tag.get().filter(|tag| is_strong(tag)).cloned(),
            range: Some(range.into()),
            ..GetOptions::default()
        };
        let request = self.object.start("get", |store, path| async move {
            let reply = store.get_opts(&path, options).await?;
            let found = reply.meta.clone();
            let mut body = reply.into_stream();
            while let Some(chunk) = body.try_next().await? {
                // A receiver that is gone is about to cancel this request.
                let _ = chunks.unbounded_send(chunk);
            }
            Ok(found)
        });
        match request?.await {
            // Some stores ignore the condition, so the reply is checked too.
            Ok(found) if self.is_same(&found) => Ok(()),
            Ok(_) => Err(replaced()),
            Err(error) => Err(match error.kind() {
                ErrorKind::Changed => replaced(),
                ErrorKind::NotFound if self.tag.get().is_some() => {
                    error!(Changed, "the object was deleted while it was being read")
                }
                // The range lies past the end of a shorter replacement.
                ErrorKind::Io if error.to_string().contains("status code: 416") => replaced(),
                _ => error,
            }),
        }
    }

    fn is_same(&self, found: &ObjectMeta) -> bool {
        let modified = found.last_modified.timestamp_nanos_opt();
        found.size == self.size
            && match &found.e_tag {
                Some(tag) => bare(self.tag.get_or_init(|| tag.clone())) == bare(tag),
                None => *self.modified.get_or_init(|| modified) == modified,
            }
    }
}

impl RangedRead for PinnedObject {
    fn size(&self) -> BoxFuture<'_, Result<u64>> {
        async { Ok(self.size) }.boxed()
    }

    fn read(&self, range: Range<u64>) -> BoxStream<'_, Result<Bytes>> {
        let (sender, chunks) = mpsc::unbounded();
        let outcome = self.fetch(range, sender).map_ok(|()| Bytes::new());
        stream::select(chunks.map(Ok), outcome.into_stream()).boxed()
    }
}

pub(super) fn replaced() -> Error {
    error!(Changed, "the object was replaced while it was being read")
}

/// A weak tag never satisfies `If-Match`.
pub(super) fn is_strong(tag: &str) -> bool {
    !tag.starts_with("W/")
}

/// Some stores quote a tag in a header and not in a listing.
fn bare(tag: &str) -> &str {
    tag.trim_matches('"')
}
