//! Options for object stores, which reading and writing share.

use std::fmt;

use crate::error::{Result, error};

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

    /// Fails for an encryption setting that the destination does not take, since the output would be
    /// stored without it. A customer's key that names its cloud may be for an input there.
    pub(crate) fn refuse_encryption(&self, takes: impl Fn(&str) -> bool) -> Result<()> {
        let is_for_input = |key: &str| {
            key == "aws_sse_customer_key_base64"
                || (key.starts_with("azure_") && key.ends_with("encryption_key"))
        };
        let mut keys = self.pairs.iter().map(|(key, _)| key);
        let is_encryption = |key: &str| key.contains("sse_") || key.contains("encryption");
        match keys.find(|key| is_encryption(key) && !is_for_input(key) && !takes(key)) {
            Some(key) => Err(error!(
                Usage,
                "this destination does not take the store option `{key}`, so it would not be encrypted that way"
            )),
            None => Ok(()),
        }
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
