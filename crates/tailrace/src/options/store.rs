//! Options for object stores, which reading and writing share.

use std::fmt;

#[derive(Clone, Default)]
pub(crate) struct StoreOptions {
    /// In the order given, with keys in lower case and with underscores.
    pub(crate) pairs: Vec<(String, String)>,
    #[cfg(feature = "object-store-base")]
    pub(crate) runtime: Option<tokio::runtime::Handle>,
}

impl StoreOptions {
    pub(super) fn add(&mut self, key: &str, value: String) {
        self.pairs
            .push((key.trim().to_ascii_lowercase().replace('-', "_"), value));
    }
}

/// Values may be secrets, so only the keys show.
impl fmt::Debug for StoreOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.pairs.iter().map(|(key, _)| key))
            .finish()
    }
}
