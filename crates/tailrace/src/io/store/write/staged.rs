//! Objects that are whole, but not yet under their keys.

use std::sync::Arc;

use futures::future::BoxFuture;
use object_store::ObjectStore;
use serde::{Deserialize, Serialize};

use super::commit::Identity;
use crate::error::{Result, error};
use crate::io::destination::staged::{Staged, StagedBackend, check_pair};
use crate::io::store::object::Object;
use crate::options::StoreOptions;

/// A multipart upload that lacks only its completion.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StagedUpload {
    pub(super) url: String,
    pub(super) id: String,
    pub(super) parts: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) identity: Option<Identity>,
}

impl StagedBackend for StagedUpload {
    fn commit<'a>(
        &'a self,
        may_replace: bool,
        options: &'a StoreOptions,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let object = Object::for_writing(&self.url, options)?;
            object
                .complete_upload(&self.id, &self.parts, may_replace, self.identity.as_ref())
                .await
        })
    }

    fn abort<'a>(&'a self, options: &'a StoreOptions) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let object = Object::for_writing(&self.url, options)?;
            let is_azure = self.url.starts_with("az") || self.url.starts_with("abfs");
            match self.identity {
                Some(Identity::Key) if is_azure => object.discard_blocks().await,
                _ => object.abort_upload(&self.id).await,
            }
        })
    }
}

/// A hidden object beside its target, in the caller's own store.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StagedObject {
    pub(super) staged: String,
    pub(super) target: String,
    #[serde(skip)]
    pub(super) store: Option<Arc<dyn ObjectStore>>,
}

impl StagedObject {
    fn object(&self, options: &StoreOptions) -> Result<Object> {
        check_pair(self.staged.as_ref(), self.target.as_ref())?;
        let store = self.store.clone().ok_or_else(|| {
            error!(
                Usage,
                "it was prepared in a store of your own; give that with `with_store`"
            )
        })?;
        Object::new(store, Default::default())
            .on(options)
            .at_key(&self.staged)
    }
}

impl StagedBackend for StagedObject {
    fn commit<'a>(
        &'a self,
        may_replace: bool,
        options: &'a StoreOptions,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let staged = self.object(options)?;
            staged
                .rename(&staged.at_key(&self.target)?, may_replace)
                .await
        })
    }

    fn abort<'a>(&'a self, options: &'a StoreOptions) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let staged = self.object(options)?;
            staged.delete(vec![staged.clone()]).await
        })
    }
}

impl Staged {
    pub(crate) fn set_store(&mut self, store: Arc<dyn ObjectStore>) {
        if let Self::Object(object) = self {
            object.store = Some(store);
        }
    }
}
