//! Local files, directories and standard output as destinations.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use futures::FutureExt;
use futures::future::BoxFuture;
use futures::io::AllowStdIo;

use super::directory::OutputDirectory;
use super::in_place::Transport;
use super::output::{Output, OutputContext, cannot_defer};
use super::staged::Staged;
use super::{DestinationBackend, Storage, may_replace};
use crate::error::{Result, error};
use crate::io::local::file::remove_if_present;
use crate::io::local::sys;
use crate::io::local::temp_file::{StagedFile, follow_links, sync_parent};
use crate::options::WriteOptions;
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

impl DestinationBackend for PathBuf {
    fn storage(&self) -> Storage {
        Storage::FileSystem
    }

    fn is_named_as_directory(&self) -> bool {
        sys::ends_with_separator(self)
    }

    fn open<'a>(
        self: Box<Self>,
        options: &'a WriteOptions,
        context: &'a OutputContext,
    ) -> BoxFuture<'a, Result<Box<dyn Output>>> {
        open_path(*self, options, context).boxed()
    }

    fn into_directory(self: Box<Self>, _: &WriteOptions) -> Result<Box<dyn OutputDirectory>> {
        Ok(Box::new(LocalDirectory(*self)))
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
    let is_descriptor = sys::is_descriptor_path(&path);
    if is_descriptor || older.as_ref().is_some_and(|older| !older.is_file()) {
        if context.is_deferred {
            return Err(cannot_defer());
        }
        // Opening a named pipe waits for its reader, and an abort must not.
        let opening = spawn(async move { Ok(File::options().append(true).open(path)?) });
        return opening.await.map(in_place);
    }
    let may_replace = may_replace(older.is_some(), options)?;
    let staged = StagedFile::create(
        &follow_links(&path),
        older.as_ref(),
        may_replace,
        context.guard.clone(),
    )?;
    if options.live {
        // A new file takes the name, so that whoever is reading the older one sees no mix.
        return Ok(in_place(staged.publish_unfinished()?));
    }
    Ok(Box::new(staged))
}

struct LocalDirectory(PathBuf);

impl OutputDirectory for LocalDirectory {
    fn has_atomic_failures(&self) -> bool {
        true
    }

    fn create(&self) -> Result<bool> {
        if self.0.is_dir() {
            return Ok(false);
        }
        if self.0.components().as_path().exists() {
            return Err(error!(
                Usage,
                "this is a file, and rolling output needs a directory"
            ));
        }
        fs::create_dir_all(&self.0)?;
        sync_parent(&std::path::absolute(&self.0)?);
        Ok(true)
    }

    fn remove_if_empty(&self) {
        let _ = fs::remove_dir(&self.0);
    }

    fn children(&self) -> BoxFuture<'_, Result<Vec<String>>> {
        let name = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            let slash = if entry.path().is_dir() { "/" } else { "" };
            Ok(format!("{}{slash}", entry.file_name().to_string_lossy()))
        };
        Box::pin(async move { fs::read_dir(&self.0)?.map(name).collect() })
    }

    fn open(
        &self,
        name: &str,
        _: &WriteOptions,
        context: &OutputContext,
    ) -> Result<Box<dyn Output>> {
        let guard = context.guard.clone();
        Ok(Box::new(StagedFile::create(
            &self.0.join(name),
            None,
            false,
            guard,
        )?))
    }

    fn put<'a>(&'a self, name: &'a str, text: &'static str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let path = self.0.join(name);
            remove_if_present(&path)?;
            let mut file = File::create_new(&path)?;
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            sync_parent(&path);
            Ok(())
        })
    }

    fn delete<'a>(&'a self, names: &'a [String]) -> BoxFuture<'a, Result<()>> {
        let remove = |name| remove_if_present(&self.0.join(name));
        Box::pin(async move { names.iter().try_for_each(remove) })
    }

    fn name_of(&self, staged: &Staged) -> Option<String> {
        let target = staged.local_target()?;
        let is_inside = target.parent()?.canonicalize().ok()? == self.0.canonicalize().ok()?;
        is_inside.then_some(target.file_name()?.to_str()?.to_owned())
    }
}
