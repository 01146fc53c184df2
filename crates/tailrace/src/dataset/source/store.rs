//! Sources in an object store that the caller supplies.

use std::sync::Arc;

use object_store::ObjectStore;

use super::Source;
use crate::dataset::split::Split;
use crate::io::source::address::Address;
use crate::io::store::source::ObjectSource;

impl Source {
    /// Reads the object at `path` in `store` or, if there is none, the objects under that prefix.
    /// The key is taken as it stands, from text or from a `Path`. It needs the feature `object-store`.
    pub fn object(store: Arc<dyn ObjectStore>, path: impl AsRef<str>) -> Self {
        let key = path.as_ref();
        Self::new(key, Box::new(ObjectSource::in_own_store(store, key)))
    }

    /// Reads a split that was planned from [`object`](Self::object) sources, in the same store.
    pub fn split_in(store: Arc<dyn ObjectStore>, split: Split) -> Self {
        split.into_source(|address| match address {
            Address::Key(key) => Box::new(ObjectSource::in_own_store(Arc::clone(&store), &key)),
            other => other.into_backend(),
        })
    }
}
