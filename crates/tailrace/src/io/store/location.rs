//! What a URL or a user's store gives to read.

use std::sync::Arc;

use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore};

use super::http::Http;
use super::object::Object;
use super::pinned::PinnedObject;
use super::settings::Access;
use crate::error::{Result, error};
use crate::io::location::{is_http, split_scheme};
use crate::io::source::Opened;
use crate::io::source::remote::Remote;
use crate::options::ReadOptions;

/// An object, a prefix or a file on an HTTP server.
#[derive(Clone)]
pub(crate) struct Location(Kind);

#[derive(Clone)]
enum Kind {
    Object(Object),
    Http(Arc<Http>),
}

/// An object that exists.
pub(crate) struct Entry {
    /// Its key after the prefix that was listed.
    pub(crate) relative: String,
    pub(crate) size: u64,
    pub(crate) version: Option<String>,
    pub(crate) location: Location,
}

impl Location {
    /// It may block, but makes no request.
    pub(crate) fn parse(url: &str, options: &ReadOptions) -> Result<Self> {
        Ok(Self(match split_scheme(url) {
            Some((scheme, _)) if is_http(&scheme) => {
                let access = if options.follow {
                    Access::Follow
                } else {
                    Access::Read
                };
                Kind::Http(Arc::new(Http::new(url, &options.store, access)?))
            }
            _ => Kind::Object(Object::parse(url, &options.store, Access::Read)?),
        }))
    }

    pub(crate) fn new(store: Arc<dyn ObjectStore>, path: Path) -> Self {
        Self(Kind::Object(Object::new(store, path)))
    }

    /// Has a user's own store run on the runtime that `options` give.
    pub(crate) fn on(self, options: &ReadOptions) -> Self {
        match self.0 {
            Kind::Object(object) => Self(Kind::Object(object.on(&options.store))),
            http => Self(http),
        }
    }

    /// It holds no secret.
    pub(crate) fn name(&self) -> String {
        match &self.0 {
            Kind::Object(object) => object.name(),
            Kind::Http(http) => http.name(),
        }
    }

    pub(crate) fn is_http(&self) -> bool {
        matches!(self.0, Kind::Http(_))
    }

    /// `None` if there is no such object, or if an HTTP server gives it only as a pipe.
    pub(crate) async fn stat(&self) -> Result<Option<Entry>> {
        Ok(match &self.0 {
            Kind::Object(object) => object
                .head()
                .await?
                .map(|it| entry(object, String::new(), it)),
            Kind::Http(http) => http.stat().await?.map(|(size, version)| Entry {
                relative: String::new(),
                size,
                version,
                location: self.clone(),
            }),
        })
    }

    /// Everything under this prefix, in any order.
    pub(crate) async fn list(&self) -> Result<Vec<Entry>> {
        let Kind::Object(prefix) = &self.0 else {
            return Err(error!(Usage, "an HTTP server cannot be listed"));
        };
        let found = prefix.descendants().await?.into_iter();
        Ok(found
            .map(|(relative, it)| entry(prefix, relative, it))
            .collect())
    }

    /// Pins reading to one version: the `known` size and version, or else the present ones.
    pub(crate) async fn open(
        self,
        known: Option<(u64, Option<String>)>,
        options: &ReadOptions,
    ) -> Result<Opened> {
        let object = match self.on(options).0 {
            Kind::Object(object) => object,
            Kind::Http(http) => return http.open(known).await,
        };
        let (size, version) = match known {
            Some(known) => known,
            None => {
                let found = object.head().await?;
                let found = found.ok_or_else(|| error!(NotFound, "there is no such object"))?;
                (found.size, found.e_tag)
            }
        };
        let pinned = Arc::new(PinnedObject::new(object, size, version));
        Ok(Opened::Ranges(Remote::open(pinned, Some(size)).await?))
    }
}

fn entry(sibling: &Object, relative: String, found: ObjectMeta) -> Entry {
    let location = Location(Kind::Object(sibling.at(found.location)));
    Entry {
        relative,
        size: found.size,
        version: found.e_tag,
        location,
    }
}
