//! Publishes an object, and recognises it if the store's reply was lost.

use bytes::Bytes;
use object_store::multipart::PartId;
use object_store::{Attribute, Attributes, GetOptions, PutMode, PutOptions, PutPayload};
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result, error};
use crate::io::store::object::Object;
use crate::io::store::replies::COMPLETES_IF_ABSENT;

/// It has only letters, since Azure takes no hyphen and some proxies drop a header with an underscore.
const ID_KEY: &str = "tailraceid";

/// How a writer knows an object for its own.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Identity {
    /// Nobody else could have chosen its key.
    Key,
    /// It has this id in its metadata.
    Metadata(String),
}

pub(super) fn attributes(identity: Option<&Identity>) -> Attributes {
    match identity {
        Some(Identity::Metadata(id)) => {
            Attributes::from_iter([(Attribute::Metadata(ID_KEY.into()), id.clone())])
        }
        _ => Attributes::new(),
    }
}

impl Object {
    /// Writes the whole object in one request.
    pub(super) async fn put(
        &self,
        chunks: Vec<Bytes>,
        may_replace: bool,
        identity: Option<&Identity>,
    ) -> Result<()> {
        let payload = PutPayload::from_iter(chunks);
        let put = |if_absent| {
            let options = PutOptions {
                mode: if if_absent {
                    PutMode::Create
                } else {
                    PutMode::Overwrite
                },
                attributes: attributes(identity),
                ..PutOptions::default()
            };
            let payload = payload.clone();
            async move {
                let putting = self.start("put", |store, path| async move {
                    store.put_opts(&path, payload, options).await
                });
                putting?.await.map(drop)
            }
        };
        self.commit(put, may_replace, identity).await
    }

    pub(super) async fn complete_upload(
        &self,
        id: &str,
        parts: &[String],
        may_replace: bool,
        identity: Option<&Identity>,
    ) -> Result<()> {
        let is_s3 = self
            .bucket
            .url
            .as_ref()
            .is_some_and(|url| url.starts_with("s3"));
        let complete = |if_absent| async move {
            // Other clouds cannot make it conditional, and some S3 servers ignore the condition.
            if if_absent {
                self.require_absent().await?;
            }
            let (uploads, id) = (self.uploads()?, id.to_owned());
            let parts = parts
                .iter()
                .cloned()
                .map(|content_id| PartId { content_id })
                .collect();
            let completing = self.start("complete upload", |_, path| {
                COMPLETES_IF_ABSENT.scope(if_absent && is_s3, async move {
                    uploads.complete_multipart(&path, &id, parts).await
                })
            });
            completing?.await.map(drop)
        };
        self.commit(complete, may_replace, identity).await
    }

    /// Azure cannot abort an upload, but putting a blob discards its uncommitted blocks ("Put Block",
    /// "Remarks"). The key must be one that nobody else writes.
    pub(super) async fn discard_blocks(&self) -> Result<()> {
        match self.put(Vec::new(), false, None).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            Err(error) => Err(error),
            Ok(()) => self.delete(vec![self.clone()]).await,
        }
    }

    /// `publish` is told whether it must not replace an object.
    async fn commit<F: Future<Output = Result<()>>>(
        &self,
        publish: impl Fn(bool) -> F,
        may_replace: bool,
        identity: Option<&Identity>,
    ) -> Result<()> {
        let if_absent = !may_replace && !matches!(identity, Some(Identity::Key));
        let mut outcome = publish(if_absent).await;
        let has_kind = |outcome: &Result<()>, kind| {
            outcome.as_ref().is_err_and(|it: &Error| it.kind() == kind)
        };
        // This store has no conditional writes.
        if if_absent && has_kind(&outcome, ErrorKind::Unsupported) {
            outcome = async {
                self.require_absent().await?;
                publish(false).await
            }
            .await;
        }
        if outcome.is_err() && self.is_own(identity).await {
            Ok(())
        } else if if_absent && has_kind(&outcome, ErrorKind::Changed) {
            Err(error!(AlreadyExists, "the object exists"))
        } else {
            outcome
        }
    }

    /// If the store does not say, it is not.
    async fn is_own(&self, identity: Option<&Identity>) -> bool {
        let Some(identity) = identity else {
            return false;
        };
        let looking = self.start("head", |store, path| async move {
            let options = GetOptions {
                head: true,
                ..GetOptions::default()
            };
            let found = store.get_opts(&path, options).await?;
            // An empty one only stands in for an upload that was discarded.
            Ok(Some(found.attributes).filter(|_| found.meta.size > 0))
        });
        let Ok(Some(found)) = async { looking?.await }.await else {
            return false;
        };
        let expected = attributes(Some(identity));
        expected
            .iter()
            .all(|(key, value)| found.get(key) == Some(value))
    }
}
