//! Sources in an object store that the caller supplies.

use std::sync::Arc;

use object_store::ObjectStore;
use object_store::path::Path;

use super::Source;
use crate::dataset::split::Split;
use crate::io::source::address::Address;
use crate::io::store::Object;
use crate::io::store::source::ObjectSource;

impl Source {
    /// Reads the object at `path` in `store` or, if there is none, the objects under that prefix.
    /// It needs the feature `object-store`.
    pub fn object(store: Arc<dyn ObjectStore>, path: impl Into<Path>) -> Self {
        let object = Object::new(store, path.into());
        Self::new(object.name(), Box::new(ObjectSource::in_own_store(object)))
    }

    /// Reads a split that was planned from [`object`](Self::object) sources, in the same store.
    pub fn split_in(store: Arc<dyn ObjectStore>, split: Split) -> Self {
        split.into_source(|address| {
            if let Address::Key(key) = &address
                && let Ok(path) = Path::parse(key)
            {
                let object = Object::new(Arc::clone(&store), path);
                return Box::new(ObjectSource::in_own_store(object));
            }
            address.into_backend()
        })
    }
}
