//! An object, prefix or glob in a store, as a source.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use object_store::{ObjectMeta, ObjectStore};

use super::http::HttpSource;
use super::listing::{PAGE, is_directory_marker};
use super::object::Object;
use super::pinned::PinnedObject;
use super::settings::Access;
use crate::error::{Result, error};
use crate::io::location::{is_http, split_scheme};
use crate::io::source::address::Address;
use crate::io::source::directory::{Children, Directory, Entry, Listing, PathFilter, split_glob};
use crate::io::source::remote::{Remote, SMALL_BYTES};
use crate::io::source::{Expected, FoundFile, Opened, Resolved, SourceBackend, SourceOptions};
use crate::io::table_format::Table;

/// The back end for a URL or a key.
pub(crate) fn backend(address: Address) -> Box<dyn SourceBackend> {
    match address {
        Address::Url(url) if split_scheme(&url).is_some_and(|(scheme, _)| is_http(&scheme)) => {
            Box::new(HttpSource::new(url))
        }
        address => Box::new(ObjectSource {
            address,
            object: None,
            tail: Bytes::new(),
        }),
    }
}

pub(crate) struct ObjectSource {
    address: Address,
    /// `None` for a URL until the options give its client. Objects listed together share one.
    object: Option<Result<Object>>,
    /// The last bytes that came with the look-up. A clone asks again, and so notices a change.
    tail: Bytes,
}

impl ObjectSource {
    /// An object in a store that the caller supplied.
    pub(crate) fn in_own_store(store: Arc<dyn ObjectStore>, key: &str) -> Self {
        Self {
            address: Address::Key(key.to_owned()),
            object: Some(Object::in_own_store(store, key)),
            tail: Bytes::new(),
        }
    }

    fn connect(&self, options: &SourceOptions) -> Result<Object> {
        match (&self.object, &self.address) {
            (Some(object), _) => Ok(object.clone()?.on(&options.store)),
            (None, Address::Url(url)) => Object::parse(url, &options.store, Access::Read),
            (None, _) => Err(error!(
                Usage,
                "this split lies in a store without a URL; read it with `Source::split_in`"
            )),
        }
    }

    /// An object of this very name comes first, then a glob, then a prefix.
    async fn look_up(&self, may_have_footer: bool, options: &SourceOptions) -> Result<Resolved> {
        let object = self.connect(options)?;
        let url = match &self.address {
            Address::Url(url) => Some(url.as_str()),
            _ => None,
        };
        let glob = url.and_then(split_glob);
        if !url.is_some_and(|url| url.ends_with('/')) {
            let found = match may_have_footer && glob.is_none() {
                true => object.tail(SMALL_BYTES).await,
                false => object
                    .head()
                    .await
                    .map(|found| found.zip(Some(Bytes::new()))),
            };
            match found {
                // Some tools mark a directory with an empty object of its name.
                Ok(Some((metadata, _)))
                    if metadata.size == 0 && object.has_descendants().await? => {}
                Ok(Some((metadata, tail))) => {
                    let found = found_file(self.address.clone(), &object, metadata, tail);
                    return Ok(Resolved::Found(found));
                }
                // A store may refuse to say whether a key with a wildcard in it exists.
                Err(error) if glob.is_none() => return Err(error),
                _ => {}
            }
        }
        let prefix = match glob {
            Some((url, _)) => Prefix {
                address: Address::Url(url.to_owned()),
                object: Object::parse(url, &options.store, Access::Read)?,
            },
            None => Prefix {
                address: self.address.clone(),
                object,
            },
        };
        Ok(Resolved::Directory {
            directory: Box::new(prefix),
            glob: glob.map(|(_, glob)| glob.to_owned()),
        })
    }
}

impl SourceBackend for ObjectSource {
    fn resolve<'a>(
        &'a self,
        expected: Expected,
        options: &'a SourceOptions,
    ) -> BoxFuture<'a, Result<Resolved>> {
        Box::pin(async move {
            match expected.size {
                Some(_) => Ok(Resolved::File),
                None => self.look_up(expected.may_have_footer, options).await,
            }
        })
    }

    fn place_in_store(&self, options: &SourceOptions) -> Option<(String, String)> {
        let location = self.connect(options).ok()?.location();
        let (prefix, name) = location.strip_suffix('/')?.rsplit_once('/')?;
        Some((format!("{prefix}/"), name.to_owned()))
    }

    /// Pins reading to one version: the expected one, or else the current one.
    fn open(
        self: Box<Self>,
        expected: Expected,
        options: &SourceOptions,
    ) -> BoxFuture<'_, Result<Opened>> {
        Box::pin(async move {
            let object = self.connect(options)?;
            let (size, etag) = match expected.size {
                Some(size) => (size, expected.version),
                None => {
                    let found = object.head().await?;
                    let found = found.ok_or_else(|| error!(NotFound, "there is no such object"))?;
                    (found.size, found.e_tag)
                }
            };
            let pinned = Arc::new(PinnedObject::new(object, size, etag));
            Remote::open(pinned, Some(size), self.tail).await
        })
    }

    fn try_clone(&self) -> Option<Box<dyn SourceBackend>> {
        Some(Box::new(Self {
            address: self.address.clone(),
            object: self.object.clone(),
            tail: Bytes::new(),
        }))
    }

    fn address(&self) -> Option<Address> {
        Some(self.address.clone())
    }
}

struct Prefix {
    address: Address,
    object: Object,
}

impl Prefix {
    fn child_address(&self, relative: &str) -> Address {
        let child = |prefix: &str| format!("{}/{relative}", prefix.trim_end_matches('/'));
        match &self.address {
            Address::Url(url) => Address::Url(child(url)),
            Address::Key(key) if key.is_empty() => Address::Key(relative.to_owned()),
            Address::Key(key) => Address::Key(child(key)),
            Address::Path(path) => Address::Path(path.join(relative)),
        }
    }

    /// The prefix at a path that is empty or ends in a slash.
    fn at(&self, under: &str) -> Result<Object> {
        let mut names = under.split_terminator('/');
        names.try_fold(self.object.clone(), |object, name| object.child(name))
    }

    /// Those of `objects`, which lie at `under`, that `filter` takes.
    fn entries(
        &self,
        under: &str,
        objects: Vec<(String, ObjectMeta)>,
        filter: &dyn PathFilter,
    ) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for (relative, metadata) in objects {
            let relative = format!("{under}{relative}");
            if filter.enters(&relative)?
                && filter.takes(&relative)
                && !is_directory_marker(&metadata)
            {
                entries.push(Entry {
                    name: self.object.at(metadata.location.clone()).name(),
                    file: found_file(
                        self.child_address(&relative),
                        &self.object,
                        metadata,
                        Bytes::new(),
                    ),
                    relative,
                });
            }
        }
        drop_directory_markers(&mut entries);
        Ok(entries)
    }
}

impl Directory for Prefix {
    fn list<'a>(
        &'a self,
        under: &'a str,
        filter: &'a dyn PathFilter,
    ) -> BoxFuture<'a, Result<Listing>> {
        Box::pin(async move {
            let objects = self.at(under)?.descendants(usize::MAX).await?;
            // The object that marks this prefix may have taken a place on the page.
            let is_atomic = objects.len() + 1 < PAGE && self.object.bucket.url.is_some();
            let entries = self.entries(under, objects, filter)?;
            Ok(Listing { entries, is_atomic })
        })
    }

    fn children<'a>(
        &'a self,
        under: &'a str,
        filter: &'a dyn PathFilter,
    ) -> BoxFuture<'a, Result<Children>> {
        Box::pin(async move {
            let (names, objects) = self.at(under)?.children().await?;
            let mut directories = Vec::new();
            for relative in names.iter().map(|name| format!("{under}{name}")) {
                if filter.enters(&relative)? {
                    directories.push(relative + "/");
                }
            }
            let files = self.entries(under, objects, filter)?;
            Ok(Children { directories, files })
        })
    }

    fn subdirectory<'a>(
        &'a self,
        name: &'a str,
    ) -> BoxFuture<'a, Result<Option<Box<dyn Directory>>>> {
        Box::pin(async move {
            let prefix = Self {
                address: self.child_address(name),
                object: self.object.child(name)?,
            };
            Ok(prefix
                .object
                .has_descendants()
                .await?
                .then(|| Box::new(prefix) as _))
        })
    }

    fn is_partition(&self) -> bool {
        !self.object.partition_of().is_empty()
    }

    fn paths_above(&self) -> BoxFuture<'_, Result<Vec<String>>> {
        Box::pin(async {
            let mut paths = Vec::new();
            for above in self.object.partition_of() {
                let objects = match above.children().await {
                    Err(error) if error.kind() == crate::error::ErrorKind::PermissionDenied => {
                        break;
                    }
                    children => children?.1,
                };
                paths.extend(
                    objects
                        .into_iter()
                        .map(|(_, it)| above.at(it.location).name()),
                );
            }
            Ok(paths)
        })
    }

    fn enclosing_table(&self) -> BoxFuture<'_, Result<Option<Table>>> {
        Box::pin(self.object.enclosing_table())
    }

    fn location(&self) -> String {
        self.object.location()
    }

    fn name(&self) -> String {
        format!("{}/", self.object.name().trim_end_matches('/'))
    }
}

/// The object that `metadata` describes, in the same bucket as `sibling`.
fn found_file(address: Address, sibling: &Object, metadata: ObjectMeta, tail: Bytes) -> FoundFile {
    let object = Some(Ok(sibling.at(metadata.location)));
    FoundFile {
        backend: Box::new(ObjectSource {
            address,
            object,
            tail,
        }),
        size: Some(metadata.size),
        version: metadata.e_tag,
    }
}

/// Some stores mark a directory with an empty object of its name.
fn drop_directory_markers(entries: &mut Vec<Entry>) {
    let directories: HashSet<_> = entries
        .iter()
        .flat_map(|Entry { relative, .. }| {
            let ends = relative.match_indices('/');
            ends.map(|(end, _)| relative[..end].to_owned())
        })
        .collect();
    entries.retain(|entry| entry.file.size != Some(0) || !directories.contains(&entry.relative));
}
