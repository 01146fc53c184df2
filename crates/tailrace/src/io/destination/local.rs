//! Local files, directories and standard output as destinations.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use futures::io::AllowStdIo;

use super::directory::{Child, OutputDirectory};
use super::guard::CommitGuard;
use super::in_place::Transport;
use super::output::{Output, OutputContext, cannot_defer};
use super::staged::Staged;
use super::{DestinationBackend, Storage, may_replace};
use crate::error::{Result, error};
use crate::io::local::file::remove_if_present;
use crate::io::local::input_file::version;
use crate::io::local::path::{self, AnchoredPath, descriptor, parent_of, resolve};
use crate::io::local::sys::{self, Access};
use crate::io::local::temp_file::{StagedFile, StagedPath, sync_parent};
use crate::io::table_format::Table;
use crate::options::{SpillPlace, WriteOptions};
use crate::runtime::spawn;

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

impl DestinationBackend for AnchoredPath {
    fn storage(&self) -> Storage {
        Storage::FileSystem
    }

    fn check(&self) -> Result<()> {
        self.refuse_url()
    }

    fn is_named_as_directory(&self) -> bool {
        sys::ends_with_separator(&self.given)
    }

    fn spill_place(&self) -> SpillPlace {
        SpillPlace::Beside(self.absolute())
    }

    fn parent(&self, _: &WriteOptions) -> Result<Option<(Box<dyn OutputDirectory>, String)>> {
        if descriptor(&self.absolute()).is_some() {
            return Ok(None);
        }
        let path = resolve(&self.absolute());
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Some((
            LocalDirectory::boxed(parent_of(&path).to_owned()),
            name.into_owned(),
        )))
    }

    fn open<'a>(
        self: Box<Self>,
        options: &'a WriteOptions,
        context: &'a OutputContext,
    ) -> BoxFuture<'a, Result<Box<dyn Output>>> {
        open_path(self.absolute(), options, context).boxed()
    }

    fn into_directory(self: Box<Self>, _: &WriteOptions) -> Result<Box<dyn OutputDirectory>> {
        self.refuse_url()?;
        Ok(LocalDirectory::boxed(self.absolute()))
    }
}

fn in_place(file: File) -> Box<dyn Output> {
    Transport::Writer(Box::pin(AllowStdIo::new(file))).into_output()
}

async fn open_path(
    path: PathBuf,
    options: &WriteOptions,
    context: &OutputContext,
) -> Result<Box<dyn Output>> {
    let older = match fs::metadata(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
        found => Some(found?),
    };
    if older.as_ref().is_some_and(fs::Metadata::is_dir) {
        return Err(error!(
            Usage,
            "this is a directory; name a file, end it in a slash, or set a largest file size or row count"
        ));
    }
    let descriptor = descriptor(&path);
    if let (Some(descriptor), Some(older)) = (&descriptor, &older)
        && older.is_file()
        && older.len() > 0
        && !sys::writes_at_end(descriptor, older.len())
    {
        return Err(error!(
            Usage,
            "this is a descriptor of a file that already has data; empty the file, or give its own name"
        ));
    }
    if descriptor.is_some() || older.as_ref().is_some_and(|older| !older.is_file()) {
        if context.is_deferred {
            return Err(cannot_defer());
        }
        // Opening a named pipe waits for its reader, and an abort must not.
        let opening = spawn(async move { Ok(File::options().append(true).open(path)?) });
        return opening.await.map(in_place);
    }
    let may_replace = may_replace(older.is_some(), options)?;
    let target = resolve(&path);
    if older.is_some() {
        sys::check_writable(&target)?;
    }
    let access = Access::of([path]);
    let staged = StagedFile::create(&target, access.as_ref(), may_replace, context.guard.clone())?;
    if options.live {
        // A new file takes the name, so that whoever is reading the older one sees no mix.
        return Ok(in_place(staged.publish_unfinished()?));
    }
    Ok(Box::new(staged))
}

pub(crate) struct LocalDirectory {
    path: PathBuf,
    /// That of the files that are to be replaced.
    access: OnceLock<Access>,
}

impl LocalDirectory {
    fn boxed(path: PathBuf) -> Box<dyn OutputDirectory> {
        let access = OnceLock::new();
        Box::new(Self { path, access })
    }

    /// Has new files allow no more than the files called `names` do.
    pub(crate) fn inherit_access<'a>(&self, names: impl Iterator<Item = &'a String>) {
        if let Some(access) = Access::of(names.map(|name| self.path.join(name))) {
            self.access.get_or_init(|| access);
        }
    }

    /// Gives the inherited access to a file that another writer staged.
    pub(crate) fn apply_access(&self, file: &StagedPath) -> Result<()> {
        match self.access.get() {
            Some(access) => Ok(access.apply(&File::open(&file.staged)?)?),
            None => Ok(()),
        }
    }

    /// The name lasts once [`sync`](Self::sync) has been called.
    pub(crate) fn publish(&self, file: &StagedPath, name: &str, may_replace: bool) -> Result<()> {
        file.publish_at(&self.path.join(name), may_replace)
    }

    pub(crate) fn rename(&self, from: &str, to: &str) -> Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))?;
        self.sync();
        Ok(())
    }

    /// Some file systems cannot sync a directory, which is no failure.
    pub(crate) fn sync(&self) {
        let _ = sys::sync_directory(&self.path);
    }

    pub(crate) fn remove_if_empty(&self) {
        let _ = fs::remove_dir(&self.path);
    }
}

/// What is in `directory`, with `prefix` before each name.
fn list(directory: &Path, prefix: &str) -> Result<Vec<Child>> {
    let child = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        Ok(match fs::metadata(entry.path()) {
            Ok(found) if found.is_dir() => Child::named(name + "/"),
            Ok(found) => Child {
                name,
                size: found.len(),
                version: Some(version(&found)),
                modified: found.modified()?,
            },
            // A broken link, or a file that has just gone.
            Err(_) => Child::named(name),
        })
    };
    fs::read_dir(directory)?.map(child).collect()
}

impl OutputDirectory for LocalDirectory {
    fn as_local(&self) -> Option<&LocalDirectory> {
        Some(self)
    }

    fn location(&self) -> String {
        path::location(&self.path)
    }

    fn enclosing_table(&self) -> BoxFuture<'_, Result<Option<Table>>> {
        Box::pin(async { Ok(path::enclosing_table(&self.path)) })
    }

    fn create(&self) -> BoxFuture<'_, Result<bool>> {
        Box::pin(async {
            match fs::metadata(self.path.components().as_path()) {
                Ok(found) if found.is_dir() => return Ok(false),
                Ok(_) => {
                    return Err(error!(
                        Usage,
                        "this is a file, and rolling output needs a directory"
                    ));
                }
                Err(_) => fs::create_dir_all(&self.path)?,
            }
            sync_parent(&self.path);
            Ok(true)
        })
    }

    fn children(&self) -> BoxFuture<'_, Result<Vec<Child>>> {
        Box::pin(async { list(&self.path, "") })
    }

    /// It follows no link to a directory.
    fn descendants(&self) -> BoxFuture<'_, Result<Vec<Child>>> {
        Box::pin(async {
            let mut files = Vec::new();
            let mut pending = list(&self.path, "")?;
            while let Some(child) = pending.pop() {
                match child
                    .name
                    .strip_suffix('/')
                    .map(|name| self.path.join(name))
                {
                    Some(path) if path.is_symlink() => {}
                    Some(path) => pending.extend(list(&path, &child.name)?),
                    None => files.push(child),
                }
            }
            Ok(files)
        })
    }

    fn subdirectory(&self, path: &str) -> Result<Box<dyn OutputDirectory>> {
        Ok(Self::boxed(self.path.join(path)))
    }

    fn open(
        &self,
        name: &str,
        _: &WriteOptions,
        context: &OutputContext,
    ) -> Result<Box<dyn Output>> {
        // Another writer that made the directory and then failed may have removed it.
        fs::create_dir_all(&self.path)?;
        let (path, guard) = (self.path.join(name), context.guard.clone());
        Ok(Box::new(StagedFile::create(
            &path,
            self.access.get(),
            false,
            guard,
        )?))
    }

    fn get<'a>(&'a self, name: &'a str, max_bytes: u64) -> BoxFuture<'a, Result<Option<Bytes>>> {
        Box::pin(async move {
            let mut bytes = Vec::new();
            match File::open(self.path.join(name)) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
                file => file?.take(max_bytes).read_to_end(&mut bytes)?,
            };
            Ok(Some(bytes.into()))
        })
    }

    fn put<'a>(&'a self, name: &'a str, bytes: Bytes) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let path = self.path.join(name);
            let staged = StagedFile::create(&path, None, true, CommitGuard::default())?;
            staged.file().write_all(&bytes)?;
            staged.publish_unfinished().map(drop)
        })
    }

    fn delete<'a>(&'a self, names: &'a [String]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            names
                .iter()
                .try_for_each(|name| remove_if_present(&self.path.join(name)))?;
            self.sync();
            Ok(())
        })
    }

    fn name_of(&self, staged: &Staged) -> Option<String> {
        let target = &staged.as_local()?.target;
        let is_inside = target.parent()?.canonicalize().ok()? == self.path.canonicalize().ok()?;
        is_inside.then_some(target.file_name()?.to_str()?.to_owned())
    }
}
