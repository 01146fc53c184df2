//! Notes where a reader's files lie, so that a writer can tell if it would double or lose them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::file::DataFile;
use crate::io::local::path::{location, parent_of, resolve, stored_name};
use crate::io::source::SourceOptions;
use crate::io::source::address::Address;
use crate::options::{InputFiles, Inputs};

/// It may block.
pub(super) fn inputs_of(files: &[DataFile], options: &SourceOptions) -> Inputs {
    let mut directories: Vec<_> = files
        .iter()
        .filter_map(|file| file.found_in.clone())
        .collect();
    directories.dedup_by(|a, b| Arc::ptr_eq(a, b));
    let (mut paths, mut names) = (Vec::new(), HashMap::<_, HashSet<_>>::new());
    for file in files {
        match file.backend.address() {
            Some(Address::Path(path)) => paths.push(path),
            Some(_) => {
                if let Some((prefix, name)) = file.backend.place_in_store(options) {
                    names.entry(prefix).or_default().insert(name);
                }
            }
            None => {}
        }
    }
    let with_paths = move || {
        let mut resolved = HashMap::new();
        for (path, name) in paths.iter().filter_map(|it| Some((it, stored_name(it)?))) {
            let parent = resolved.entry(parent_of(path));
            let parent = parent.or_insert_with_key(|parent| location(&resolve(parent)));
            names.entry(parent.clone()).or_default().insert(name);
        }
        names
    };
    let names = InputFiles::new(Box::new(with_paths));
    // Resolving a directory takes as long as reading a small file, and only a writer needs it.
    // Several files are placed now, as their listing was.
    if files.len() > 1 || !directories.is_empty() {
        InputFiles::force(&names);
    }
    Inputs {
        directories,
        files: vec![Arc::new(names)],
        omissions: vec![Arc::default()],
        ..Inputs::default()
    }
}
