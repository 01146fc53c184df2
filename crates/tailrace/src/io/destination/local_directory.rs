//! A local directory that a writer puts files in.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bytes::Bytes;
use futures::future::BoxFuture;

use super::directory::{Child, OutputDirectory};
use super::guard::CommitGuard;
use super::output::{Output, OutputContext};
use super::staged::Staged;
use crate::error::{Error, ErrorKind, Result, error};
use crate::io::key_value::{has_only_partitions, is_key_value, split_name, with_parents};
use crate::io::local::file::remove_if_present;
use crate::io::local::input_file::version;
use crate::io::local::partition::{self, PartitionMaker};
use crate::io::local::path::{self, resolve};
use crate::io::local::sys::{self, Access};
use crate::io::local::temp_file::{StagedFile, StagedPath, sync_directories, sync_parent};
use crate::io::table_format::Table;
use crate::options::WriteOptions;

pub(crate) struct LocalDirectory {
    path: PathBuf,
    resolved: OnceLock<PathBuf>,
    /// That of the files that are to be replaced.
    access: OnceLock<Access>,
}

impl LocalDirectory {
    pub(super) fn new(path: PathBuf) -> Self {
        Self {
            path,
            resolved: OnceLock::new(),
            access: OnceLock::new(),
        }
    }

    /// For a path that is known to go through no link.
    pub(super) fn resolved_to(path: PathBuf) -> Self {
        Self {
            resolved: path.clone().into(),
            ..Self::new(path)
        }
    }

    fn resolved(&self) -> &Path {
        self.resolved.get_or_init(|| resolve(&self.path))
    }

    /// Has new files allow no more than the files called `names` do.
    pub(crate) fn inherit_access<'a>(&self, names: impl Iterator<Item = &'a String>) {
        let names = Vec::from_iter(names);
        if let Some(access) = Access::of(names.iter().map(|name| self.path.join(name))) {
            let partitions = partitions_of(names)
                .into_iter()
                .map(|it| self.path.join(it));
            self.access.get_or_init(|| access.behind(partitions));
        }
    }

    /// Gives the inherited access to a file that another writer staged.
    pub(crate) fn apply_access(&self, file: &StagedPath) -> Result<()> {
        match self.access.get() {
            Some(access) => Ok(access.apply(&File::open(&file.staged)?, &file.staged)?),
            None => Ok(()),
        }
    }

    /// The name lasts once [`sync`](Self::sync) has been called.
    pub(crate) fn publish(&self, file: &StagedPath, name: &str, may_replace: bool) -> Result<()> {
        file.publish_at(&self.path.join(name), may_replace)
    }

    pub(crate) fn rename(&self, from: &str, to: &str) -> Result<()> {
        sys::rename(&self.path.join(from), &self.path.join(to))?;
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

    /// Syncs it, and the partitions on the way to the files at `paths`.
    pub(crate) async fn sync_with_partitions(&self, paths: &[String]) -> Result<()> {
        let partitions = partitions_of(paths)
            .into_iter()
            .map(|it| self.path.join(it));
        sync_directories(partitions.chain([self.path.clone()]).collect()).await
    }

    pub(crate) fn ignores_case(&self) -> Result<bool> {
        partition::ignores_case(&self.path)
    }

    /// Makes the directories on the way to the file at `path`.
    pub(crate) fn create_partition(&self, path: &str, maker: &mut PartitionMaker) -> Result<()> {
        let partition = split_name(path).0;
        if partition.is_empty() {
            return Ok(());
        }
        let directory = self.path.join(partition);
        let created = maker.create(&directory);
        created.map_err(|error| error.in_file(&directory.to_string_lossy()))
    }

    /// Fails if the files at `paths` are held open, or their partitions cannot be written to.
    pub(crate) fn check_can_delete<'a>(
        &self,
        paths: impl Iterator<Item = &'a String> + Clone,
    ) -> Result<()> {
        for path in paths.clone() {
            sys::check_replaceable(&self.path.join(path)).map_err(|cause| self.at(cause, path))?;
        }
        let partitions: BTreeSet<_> = paths.map(|path| split_name(path).0).collect();
        partitions.into_iter().try_for_each(|partition| {
            let checked = sys::check_writable(&self.path.join(partition));
            checked.map_err(|cause| self.at(cause, partition))
        })
    }

    /// Removes the directories on the way to the files at `paths` that have nothing in them.
    pub(crate) fn remove_empty_partitions<'a>(&self, paths: impl Iterator<Item = &'a String>) {
        for partition in partitions_of(paths).into_iter().rev() {
            let _ = fs::remove_dir(self.path.join(partition));
        }
    }

    fn at(&self, cause: io::Error, path: &str) -> Error {
        Error::from(cause).in_file(&self.path.join(path).to_string_lossy())
    }

    /// What is in it, with the contents of each directory that `enters` accepts in place of that
    /// directory. It follows no link to one.
    fn walk(&self, enters: impl Fn(&str) -> bool) -> Result<Vec<Child>> {
        let mut found = Vec::new();
        let mut pending = list(&self.path, "")?;
        while let Some(child) = pending.pop() {
            let directory = child
                .name
                .strip_suffix('/')
                .filter(|it| enters(split_name(it).1));
            match directory.map(|it| self.path.join(it)) {
                Some(path) if !path.is_symlink() => match list(&path, &child.name) {
                    // Another writer has just removed it.
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    listed => pending.extend(listed?),
                },
                _ => found.push(child),
            }
        }
        Ok(found)
    }
}

/// The directories on the way to the files at `paths`, each before those in it.
fn partitions_of<'a>(paths: impl IntoIterator<Item = &'a String>) -> BTreeSet<&'a str> {
    let directories = paths.into_iter().map(|path| split_name(path).0);
    let is_partition = |directory: &&str| is_key_value(split_name(directory).1);
    directories
        .flat_map(|directory| with_parents(directory).take_while(is_partition))
        .collect()
}

/// What is in `directory`, with `prefix` before each name.
fn list(directory: &Path, prefix: &str) -> Result<Vec<Child>> {
    let child = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.file_type().is_ok_and(|found| found.is_dir()) {
            return Ok(Child::named(name + "/"));
        }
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
    sys::beside_others(|| fs::read_dir(directory))?
        .map(child)
        .collect()
}

impl OutputDirectory for LocalDirectory {
    fn as_local(&self) -> Option<&LocalDirectory> {
        Some(self)
    }

    fn location(&self) -> String {
        path::location(self.resolved())
    }

    fn enclosing_table(&self) -> BoxFuture<'_, Result<Option<Table>>> {
        Box::pin(async { Ok(path::enclosing_table(self.resolved())) })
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

    fn with_partitions(&self) -> BoxFuture<'_, Result<Vec<Child>>> {
        Box::pin(async { self.walk(is_key_value) })
    }

    fn partition_of(&self) -> Vec<Box<dyn OutputDirectory>> {
        path::partition_of(&self.path)
            .into_iter()
            .map(|path| Box::new(Self::new(path)) as _)
            .collect()
    }

    fn descendants(&self) -> BoxFuture<'_, Result<Vec<Child>>> {
        Box::pin(async {
            let mut files = self.walk(|_| true)?;
            files.retain(|child| !child.name.ends_with('/'));
            Ok(files)
        })
    }

    fn subdirectory(&self, path: &str) -> Result<Box<dyn OutputDirectory>> {
        Ok(Box::new(Self::new(self.path.join(path))))
    }

    fn open(
        &self,
        name: &str,
        _: &WriteOptions,
        context: &OutputContext,
    ) -> Result<Box<dyn Output>> {
        let target = self.path.join(name);
        let stage_in = |directory: &Path| {
            StagedFile::create_in(
                directory,
                &target,
                self.access.get(),
                false,
                context.guard.clone(),
            )
        };
        // A partition's directory is made only by the commit. Until then the nearest one that exists
        // is on the same file system, and hands down the same group and access list.
        for partition in with_parents(split_name(name).0).map(|it| self.path.join(it)) {
            match partition.is_dir().then(|| stage_in(&partition)) {
                Some(Err(error)) if error.kind() == ErrorKind::NotFound => {}
                Some(staged) => return Ok(Box::new(staged?)),
                None => {}
            }
        }
        let staged = match stage_in(&self.path) {
            // Another writer that made the directory and then failed has removed it.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                fs::create_dir_all(&self.path)?;
                stage_in(&self.path)
            }
            staged => staged,
        };
        Ok(Box::new(match context.is_deferred {
            true => staged?,
            false => staged?.one_of_many(),
        }))
    }

    fn get<'a>(&'a self, name: &'a str, max_bytes: u64) -> BoxFuture<'a, Result<Option<Bytes>>> {
        Box::pin(async move {
            let mut bytes = Vec::new();
            match sys::beside_others(|| File::open(self.path.join(name))) {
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
            staged.file()?.as_ref().write_all(&bytes)?;
            staged.publish_unfinished().map(drop)
        })
    }

    fn delete<'a>(&'a self, names: &'a [String]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            names
                .iter()
                .try_for_each(|name| remove_if_present(&self.path.join(name)))?;
            self.sync_with_partitions(names).await
        })
    }

    fn name_of(&self, staged: &Staged) -> Option<String> {
        let target = &staged.as_local()?.target;
        let from = |root: &Path, target: &Path| {
            let path = sys::with_slashes(target.strip_prefix(root).ok()?);
            (!path.is_empty() && has_only_partitions(&path)).then_some(path)
        };
        // A partition's own name is not resolved, since that could give it another one's letter case.
        from(&self.path, target).or_else(|| {
            let mut above = target.ancestors().skip(1);
            from(above.find(|it| resolve(it) == self.resolved())?, target)
        })
    }
}
