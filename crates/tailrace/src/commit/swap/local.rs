//! The steps of a swap on a file system.

use std::collections::HashSet;

use super::Swap;
use crate::commit::marker::{COMMITTED, Journal};
use crate::commit::naming::following;
use crate::error::{ErrorKind, Result, error};
use crate::io::destination::directory::Child;
use crate::io::destination::local_directory::LocalDirectory;
use crate::io::local::partition::PartitionMaker;

impl Swap<'_> {
    /// Renames the marker and gives its new name, or `None` if another writer has removed it. There is
    /// no way back from that, so whatever is likely to fail comes first.
    pub(super) fn commit_locally(
        &self,
        local: &LocalDirectory,
        journal: &Journal,
        marker: &str,
    ) -> Result<Option<String>> {
        local.check_can_delete(journal.old.keys())?;
        let mut maker = PartitionMaker::default();
        for file in &journal.new {
            let Some(staged) = file.staged.as_local() else {
                continue;
            };
            if !staged.staged.exists() {
                return Err(error!(
                    NotFound,
                    "`{}` was committed or aborted already",
                    staged.target.display()
                ));
            }
            local.apply_access(staged)?;
            local.create_partition(&file.name, &mut maker)?;
        }
        let committed = format!("{marker}{COMMITTED}");
        match local.rename(marker, &committed) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            renamed => renamed.map(|()| Some(committed)),
        }
    }

    /// Others may be doing the same, or may have done part of it.
    pub(super) async fn complete_locally(
        &self,
        local: &LocalDirectory,
        journal: &Journal,
        marker: &str,
    ) -> Result<Vec<String>> {
        let files = journal
            .new
            .iter()
            .filter_map(|file| Some((&file.name, file.staged.as_local()?)));
        // This comes before the listing, so that a file that is published meanwhile is in one of them.
        let unstaged: Vec<_> = files
            .clone()
            .filter(|(_, file)| !file.staged.exists())
            .collect();
        let children = match unstaged.is_empty() && journal.old.is_empty() {
            true => Vec::new(),
            false => self.directory.with_partitions().await?,
        };
        let is_old = |child: &&Child| journal.old.get(&child.name) == Some(&child.version);
        let (old, others): (Vec<_>, Vec<_>) = children.iter().partition(is_old);
        let [old, others] = [old, others]
            .map(|all| HashSet::<_>::from_iter(all.into_iter().map(|child| &child.name)));
        if let Some((name, _)) = unstaged.iter().find(|(name, _)| !others.contains(name)) {
            return Err(error!(
                NotFound,
                "the new `{name}` that `{marker}` names is gone"
            ));
        }
        let planned: HashSet<_> = journal.new.iter().map(|file| &file.name).collect();
        let mut names = Vec::new();
        for (name, file) in files {
            // An appender may have taken the name since it was chosen.
            let later = std::iter::successors(following(name), |name| following(name));
            let mut candidates = later.filter(|name| !planned.contains(name));
            let mut candidate = name.clone();
            loop {
                match local.publish(file, &candidate, candidate == *name && old.contains(name)) {
                    // Another writer may remove a partition for as long as it is empty.
                    Err(error)
                        if error.kind() == ErrorKind::NotFound
                            && name.contains('/')
                            && file.staged.exists() =>
                    {
                        local.create_partition(name, &mut PartitionMaker::default())?
                    }
                    Err(error) if error.kind() == ErrorKind::NotFound => break,
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                        candidate = candidates.next().ok_or(error)?
                    }
                    published => break published?,
                }
            }
            self.guard.note_step();
            names.push(candidate);
        }
        local.sync_with_partitions(&names).await?;
        self.delete_old(journal, marker).await?;
        Ok(names)
    }
}
