//! The options that only one format has.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use crate::error::Result;

/// Each format's own options, found by type, so that the layers below the formats know none of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct FormatOptions(HashMap<TypeId, Arc<dyn Any + Send + Sync>>);

impl FormatOptions {
    pub(crate) fn get<T: Any + Clone + Default>(&self) -> T {
        let stored = self.0.get(&TypeId::of::<T>());
        let stored = stored.and_then(|options| options.downcast_ref::<T>());
        stored.cloned().unwrap_or_default()
    }

    pub(crate) fn put<T: Any + Send + Sync>(&mut self, options: T) {
        self.0.insert(TypeId::of::<T>(), Arc::new(options));
    }

    pub(crate) fn update<T: Any + Clone + Default + Send + Sync>(
        &mut self,
        change: impl FnOnce(T) -> Result<T>,
    ) -> Result<()> {
        self.put(change(self.get())?);
        Ok(())
    }
}
