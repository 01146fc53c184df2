//! An object, prefix or glob in a store, as a source.

use std::sync::Arc;

use object_store::ObjectStore;
use object_store::path::Path;

use super::{Entry, Location};
use crate::dataset::glob::Pattern;
use crate::dataset::list::{in_name_order, refuse_delta_table};
use crate::dataset::split::Split;
use crate::error::{Result, error};
use crate::io::source::{Address, Kind, Opened, Source};
use crate::options::ReadOptions;

#[derive(Clone)]
pub(crate) struct ObjectSource {
    pub(crate) address: Address,
    /// A URL has none until the options are known. Objects listed together share one client.
    location: Option<Location>,
}

impl Source {
    /// Reads the object at `path` in `store` or, if there is none, the objects under that prefix.
    /// It needs the feature `object-store`.
    pub fn object(store: Arc<dyn ObjectStore>, path: impl Into<Path>) -> Self {
        let path = path.into();
        let address = Address::Key(path.to_string());
        let location = Location::new(store, path);
        Self::new(
            location.name(),
            Kind::Object(ObjectSource {
                address,
                location: Some(location),
            }),
        )
    }

    /// Reads a split that was planned from [`object`](Self::object) sources, in the same store.
    pub fn split_in(store: Arc<dyn ObjectStore>, split: Split) -> Self {
        split.into_source(|address| {
            if let Address::Key(key) = &address
                && let Ok(path) = Path::parse(key)
            {
                return Self::object(Arc::clone(&store), path);
            }
            address.into_source()
        })
    }
}

impl ObjectSource {
    pub(crate) fn new(address: Address) -> Self {
        Self {
            address,
            location: None,
        }
    }

    fn locate(&self, options: &ReadOptions) -> Result<Location> {
        match (&self.location, &self.address) {
            (Some(location), _) => Ok(location.clone().on(options)),
            (None, Address::Url(url)) => Location::parse(url, options),
            (None, _) => Err(error!(
                Usage,
                "this split lies in a store without a URL; read it with `Source::split_in`"
            )),
        }
    }

    pub(crate) async fn open(
        self,
        known: Option<(u64, Option<String>)>,
        options: &ReadOptions,
    ) -> Result<Opened> {
        self.locate(options)?.open(known, options).await
    }

    /// The objects that this names: itself, or those under a prefix or matching a glob.
    pub(crate) async fn expand(
        self,
        mut source: Source,
        options: &ReadOptions,
    ) -> Result<Vec<Source>> {
        let location = self.locate(options)?;
        if location.is_http() {
            return Ok(vec![source]);
        }
        let glob = match &self.address {
            Address::Url(url) => Pattern::split(url)?,
            _ => None,
        };
        if !source.name.ends_with('/') {
            match location.stat().await {
                Ok(Some(Entry {
                    size,
                    version,
                    location,
                    ..
                })) => {
                    source.kind = Kind::Object(Self {
                        location: Some(location),
                        ..self
                    });
                    (source.size, source.version) = (Some(size), version);
                    return Ok(vec![source]);
                }
                // A store may refuse to say whether a key with a wildcard in it exists.
                Err(error) if glob.is_none() => return Err(error),
                _ => {}
            }
        }
        match glob {
            Some((folder, pattern)) => {
                Self::new(Address::Url(folder.to_owned()))
                    .list(&pattern, options)
                    .await
            }
            None => {
                Self {
                    location: Some(location),
                    ..self
                }
                .list(&Pattern::default(), options)
                .await
            }
        }
    }

    async fn list(&self, pattern: &Pattern, options: &ReadOptions) -> Result<Vec<Source>> {
        let mut found = Vec::new();
        for Entry {
            relative,
            size,
            version,
            location,
        } in self.locate(options)?.list().await?
        {
            refuse_delta_table(&relative, pattern)?;
            if pattern.takes(&relative) {
                let child = |prefix: &str| format!("{}/{relative}", prefix.trim_end_matches('/'));
                let address = match &self.address {
                    Address::Url(url) => Address::Url(child(url)),
                    Address::Key(key) => Address::Key(child(key)),
                    path => path.clone(),
                };
                let mut source = Source::new(
                    location.name(),
                    Kind::Object(Self {
                        address,
                        location: Some(location),
                    }),
                );
                (source.size, source.version) = (Some(size), version);
                found.push((relative, source));
            }
        }
        // Some stores stand for a folder by an empty object of its name.
        let folders = found.iter().flat_map(|(relative, _)| {
            relative
                .match_indices('/')
                .map(|(at, _)| relative[..at].to_owned())
        });
        let folders: std::collections::HashSet<_> = folders.collect();
        found.retain(|(relative, source)| source.size != Some(0) || !folders.contains(relative));
        in_name_order(found, pattern)
    }
}
