//! Local paths and standard output as destinations.

use std::fs;
use std::io::{self, Write};
use std::path::{PathBuf, is_separator};
use std::sync::OnceLock;

use futures::FutureExt;
use futures::future::BoxFuture;
use futures::io::AllowStdIo;

use super::directory::OutputDirectory;
use super::in_place::Transport;
use super::local_directory::LocalDirectory;
use super::output::{Output, OutputContext, cannot_defer};
use super::{DestinationBackend, Storage, may_replace};
use crate::error::{Result, error};
use crate::io::local::path::{AnchoredPath, Followed, follow, metadata_unless_device, parent_of};
use crate::io::local::sys::{self, Access};
use crate::io::local::temp_file::StagedFile;
use crate::options::{SpillPlace, WriteOptions};
use crate::runtime::{release_held, spawn};

pub(super) struct Stdout;

impl DestinationBackend for Stdout {
    fn open<'a>(
        self: Box<Self>,
        _: &'a WriteOptions,
        _: &'a OutputContext,
    ) -> BoxFuture<'a, Result<Box<dyn Output>>> {
        Box::pin(async { Ok(in_place(sys::stdout()?)) })
    }
}

pub(super) struct LocalPath {
    path: AnchoredPath,
    followed: OnceLock<Followed>,
}

impl LocalPath {
    pub(super) fn new(path: PathBuf) -> Self {
        Self {
            path: AnchoredPath::new(path),
            followed: OnceLock::new(),
        }
    }

    fn followed(&self) -> &Followed {
        self.followed.get_or_init(|| follow(&self.path.absolute()))
    }
}

impl DestinationBackend for LocalPath {
    fn storage(&self) -> Storage {
        Storage::FileSystem
    }

    fn check(&self) -> Result<()> {
        self.path.refuse_url()
    }

    fn is_named_as_directory(&self) -> bool {
        self.path.given.to_string_lossy().ends_with(is_separator)
    }

    fn spill_place(&self) -> SpillPlace {
        SpillPlace::Beside(self.path.absolute())
    }

    fn parent(&self, _: &WriteOptions) -> Result<Option<(Box<dyn OutputDirectory>, String)>> {
        let Followed::Resolved(path) = self.followed() else {
            return Ok(None);
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let directory = LocalDirectory::resolved_to(parent_of(path).to_owned());
        Ok(Some((Box::new(directory), name.into_owned())))
    }

    fn open<'a>(
        self: Box<Self>,
        options: &'a WriteOptions,
        context: &'a OutputContext,
    ) -> BoxFuture<'a, Result<Box<dyn Output>>> {
        async move { open_path(self.path.absolute(), self.followed(), options, context).await }
            .boxed()
    }

    fn into_directory(self: Box<Self>, _: &WriteOptions) -> Result<Box<dyn OutputDirectory>> {
        self.path.refuse_url()?;
        Ok(Box::new(LocalDirectory::new(self.path.absolute())))
    }
}

fn in_place(file: impl Write + Send + 'static) -> Box<dyn Output> {
    Transport::Writer(Box::pin(AllowStdIo::new(file))).into_output()
}

async fn open_path(
    path: PathBuf,
    followed: &Followed,
    options: &WriteOptions,
    context: &OutputContext,
) -> Result<Box<dyn Output>> {
    let older = match metadata_unless_device(&path) {
        Some(Err(cause)) if cause.kind() == io::ErrorKind::NotFound => None,
        found => found.transpose()?,
    };
    if older.as_ref().is_some_and(fs::Metadata::is_dir) {
        return Err(error!(
            Usage,
            "this is a directory; name a file, end it in a slash, or set a largest file size or row count"
        ));
    }
    if let (Followed::Descriptor(descriptor), Some(older)) = (followed, &older)
        && older.is_file()
        && older.len() > 0
        && !sys::writes_at_end(descriptor, older.len())
    {
        return Err(error!(
            Usage,
            "this is a descriptor of a file that already has data; empty the file, or give its own name"
        ));
    }
    let target = match followed {
        Followed::Resolved(target) if older.as_ref().is_none_or(fs::Metadata::is_file) => target,
        _ if context.is_deferred => return Err(cannot_defer()),
        _ => {
            release_held().await;
            // Opening a named pipe waits for its reader, and an abort must not.
            let opening = spawn(async move { Ok(sys::open_in_place(&path)?) });
            return opening.await.map(in_place);
        }
    };
    let may_replace = may_replace(older.is_some(), options)?;
    if older.is_some() {
        sys::check_writable(target)?;
    }
    let access = older.and_then(|_| Access::of([path]));
    let staged = StagedFile::create(target, access.as_ref(), may_replace, context.guard.clone())?;
    if options.live {
        // A new file takes the name, so that whoever is reading the older one sees no mix.
        return Ok(in_place(staged.publish_unfinished()?));
    }
    Ok(Box::new(staged))
}
