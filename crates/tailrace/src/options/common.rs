//! What [`ReadOptions`](super::ReadOptions) and [`WriteOptions`](super::WriteOptions) have in common.

use super::spec::OptionSpec;
use crate::error::Result;
use crate::runtime::budget::Budget;

/// The options of a reader or of a writer. The methods are the builder methods of the same names.
pub trait Options: Default + 'static {
    /// Every option in the table for this side, with the common ones last.
    fn specs() -> impl Iterator<Item = OptionSpec<Self>>;
    /// Sets the memory budget.
    fn budget(self, budget: Budget) -> Self;
    /// Sets the number of threads.
    fn threads(self, threads: usize) -> Self;
    /// Adds a setting of the object store.
    fn store_option(self, key: &str, value: &str) -> Self;
    /// Sets whether a table's log is disregarded.
    fn raw_files(self, raw: bool) -> Self;
    /// Sets where temporary files go.
    fn spill_directory(self, directory: &str) -> Self;
    /// Sets an option by its key.
    fn set(self, key: &str, value: &str) -> Result<Self>;
}

/// Gives `$options` the builder methods that both sides have. They are inherent methods, so that
/// callers need no trait in scope.
macro_rules! impl_common_options {
    ($options:ty, $table:path) => {
        impl $options {
            /// Counts the memory of this reader or writer in `budget`. Without it, each has 256 MiB
            /// of its own.
            pub fn budget(mut self, budget: Budget) -> Self {
                self.budget = Some(budget);
                self
            }

            /// Decodes or encodes on this many threads instead of one for each core. Readers and
            /// writers that ask for the same number share those threads. The bytes written are the
            /// same at any number.
            pub fn threads(mut self, threads: usize) -> Self {
                self.threads = Some(threads);
                self
            }

            /// Gives the store behind a URL a setting, such as `endpoint` or `region`, which outranks
            /// the environment. The keys are those of `object_store`'s builders, and `max_retries`.
            pub fn store_option(mut self, key: &str, value: impl Into<String>) -> Self {
                self.store.add(key, value.into());
                self
            }

            /// Runs a store's requests on this runtime, which needs I/O and time enabled, instead of
            /// on tailrace's own. It needs the feature `object-store`.
            #[cfg(feature = "object-store-base")]
            pub fn store_runtime(mut self, runtime: tokio::runtime::Handle) -> Self {
                self.store.runtime = Some(runtime);
                self
            }

            /// Reads or writes the files of a Delta, Hudi or Iceberg table, or of a Spark streaming
            /// query's output, as plain files. Without it such a directory is refused, because only
            /// the table's log says which files count.
            pub fn raw_files(mut self, raw: bool) -> Self {
                self.raw_files = raw;
                self
            }

            /// Puts temporary files here. Without it they go beside a local output, or else to the
            /// system's directory for them.
            pub fn spill_directory(mut self, directory: impl Into<std::path::PathBuf>) -> Self {
                let directory = directory.into();
                let absolute = std::path::absolute(&directory).unwrap_or(directory);
                self.spill_place = Some(super::SpillPlace::In(absolute));
                self
            }

            /// Sets an option by name, as the command line's `--set` does. [`keys`](Self::keys) lists
            /// them.
            pub fn set(self, key: &str, value: &str) -> Result<Self> {
                super::keys::set(Self::all_keys(), self, key, value)
            }

            /// Whether [`set`](Self::set) takes `key`, so that one list of keys can serve a reader and
            /// a writer.
            pub fn accepts(key: &str) -> bool {
                Self::all_keys().any(|known| known.matches(key))
            }

            /// Each key that [`set`](Self::set) takes, with a line of help.
            pub fn keys() -> impl Iterator<Item = (&'static str, &'static str)> {
                Self::all_keys().map(|key| (key.pattern, key.help))
            }
        }

        impl super::common::Options for $options {
            fn specs() -> impl Iterator<Item = super::spec::OptionSpec<Self>> {
                $table().into_iter().chain(super::table::common())
            }

            fn budget(self, budget: Budget) -> Self {
                self.budget(budget)
            }

            fn threads(self, threads: usize) -> Self {
                self.threads(threads)
            }

            fn store_option(self, key: &str, value: &str) -> Self {
                self.store_option(key, value)
            }

            fn raw_files(self, raw: bool) -> Self {
                self.raw_files(raw)
            }

            fn spill_directory(self, directory: &str) -> Self {
                self.spill_directory(directory)
            }

            fn set(self, key: &str, value: &str) -> Result<Self> {
                self.set(key, value)
            }
        }
    };
}
pub(super) use impl_common_options;
