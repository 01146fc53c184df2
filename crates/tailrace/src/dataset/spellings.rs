//! Keeps partitions apart whose values differ only in case, where the file system ignores that.

use std::collections::HashMap;

use super::hive::with_letters_escaped;
use crate::error::Result;
use crate::io::destination::directory::Child;
use crate::io::destination::local_directory::LocalDirectory;
use crate::io::key_value::{split_name, with_parents};

/// The partitions of a local directory, both old and new.
pub(super) struct Spellings {
    /// Each directory's path, by that path with its last name in lower case.
    taken: HashMap<String, String>,
    /// It is found out only once it matters.
    ignores_case: Option<bool>,
}

fn folded(directory: &str) -> String {
    let (parent, name) = split_name(directory);
    format!("{parent}{}", name.to_ascii_lowercase())
}

impl Spellings {
    pub(super) fn of(children: &[Child]) -> Self {
        let mut directories = Vec::from_iter(children.iter().map(|it| split_name(&it.name).0));
        directories.dedup();
        let all = directories.into_iter().flat_map(with_parents);
        Self {
            taken: all.map(|it| (folded(it), it.to_owned())).collect(),
            ignores_case: None,
        }
    }

    /// The directory for `partition`. Where a name would be taken for another, its value gets an
    /// escape for each letter, which all readers decode. It may block.
    pub(super) fn directory(&mut self, partition: &str, root: &LocalDirectory) -> Result<String> {
        let mut path = String::new();
        for name in partition.split_terminator('/') {
            let usual = format!("{path}{name}/");
            let first = self.taken.entry(folded(&usual));
            if *first.or_insert_with(|| usual.clone()) != usual && self.ignores_case(root)? {
                path = format!("{path}{}/", with_letters_escaped(name)?);
            } else {
                path = usual;
            }
        }
        Ok(path)
    }

    fn ignores_case(&mut self, root: &LocalDirectory) -> Result<bool> {
        let known = self.ignores_case.map_or_else(|| root.ignores_case(), Ok)?;
        Ok(*self.ignores_case.insert(known))
    }
}
