//! A directory or prefix that a writer puts files in.

use futures::future::BoxFuture;

use super::output::{Output, OutputContext};
use super::staged::Staged;
use crate::error::Result;
use crate::options::WriteOptions;

/// Its methods may block.
pub(crate) trait OutputDirectory: Send + Sync {
    /// Whether a call that failed is known to have changed nothing. A store may have acted on a
    /// request whose reply was lost.
    fn has_atomic_failures(&self) -> bool;

    /// Creates it if it has to exist before its files, and returns whether it did.
    fn create(&self) -> Result<bool> {
        Ok(false)
    }

    fn remove_if_empty(&self) {}

    /// The names directly in it, in any order. Those of directories end in a slash.
    fn children(&self) -> BoxFuture<'_, Result<Vec<String>>>;

    /// Stages a file that will not replace another unless it is told to when it is committed.
    fn open(
        &self,
        name: &str,
        options: &WriteOptions,
        context: &OutputContext,
    ) -> Result<Box<dyn Output>>;

    /// Writes a small file, over any other of that name.
    fn put<'a>(&'a self, name: &'a str, text: &'static str) -> BoxFuture<'a, Result<()>>;

    /// The files need not exist.
    fn delete<'a>(&'a self, names: &'a [String]) -> BoxFuture<'a, Result<()>>;

    /// The name that `staged` will have here, or `None` if it was staged for another directory.
    fn name_of(&self, staged: &Staged) -> Option<String>;

    /// Gives a deserialised file what it needs to reach this directory's store.
    fn connect(&self, _staged: &mut Staged) {}
}

impl dyn OutputDirectory + '_ {
    /// The names that readers would see, in order.
    pub(crate) async fn names(&self) -> Result<Vec<String>> {
        let mut names = self.children().await?;
        let is_partition = |name: &str| name.contains('=') && name.ends_with('/');
        names.retain(|name| {
            !name.starts_with(['.', '_']) || is_partition(name) || name == "_delta_log/"
        });
        names.sort();
        Ok(names)
    }
}
