//! The names of types, fields and symbols (Avro specification, "Names").

use std::collections::HashSet;
use std::fmt;

use super::{Schema, TypeKind};
use crate::error::{Result, error};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fullname {
    /// Empty for the null namespace.
    pub(crate) namespace: String,
    pub(crate) simple: String,
}

impl Fullname {
    /// A `name` with a dot is a fullname, and `namespace` is then ignored.
    pub(crate) fn new(name: &str, namespace: &str) -> Self {
        let (namespace, simple) = name.rsplit_once('.').unwrap_or((namespace, name));
        Self {
            namespace: namespace.to_owned(),
            simple: simple.to_owned(),
        }
    }

    /// The nearest legal name.
    pub(super) fn rewritten(&self) -> Self {
        let parts: Vec<_> = self
            .namespace
            .split('.')
            .filter(|part| !part.is_empty())
            .map(rewrite)
            .collect();
        Self {
            namespace: parts.join("."),
            simple: rewrite(&self.simple),
        }
    }
}

impl fmt::Display for Fullname {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.namespace.is_empty() { "" } else { "." };
        write!(f, "{}{dot}{}", self.namespace, self.simple)
    }
}

pub(super) const RULE: &str =
    "an Avro name has only the letters A to Z and a to z, digits and `_`, and starts with no digit";

pub(super) fn is_legal(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Replaces each forbidden character with `_`, and puts `_` before a leading digit.
pub(crate) fn rewrite(name: &str) -> String {
    let prefix = (!name.starts_with(|first: char| !first.is_ascii_digit())).then_some('_');
    let characters = name.chars().map(|character| {
        if character.is_ascii_alphanumeric() {
            character
        } else {
            '_'
        }
    });
    prefix.into_iter().chain(characters).collect()
}

impl Schema {
    /// Refuses illegal names, repeated definitions and repeated union branches. Reading tolerates
    /// these, but other readers may not.
    pub(crate) fn check_writable(&self) -> Result<()> {
        let illegal = |name: &dyn fmt::Display| {
            error!(Usage, "the Avro schema has the name `{name}`, but {RULE}")
        };
        let mut defined = HashSet::new();
        for avro_type in &self.types {
            if let Some(name) = &avro_type.name {
                if *name != name.rewritten() {
                    return Err(illegal(name));
                }
                if !defined.insert(name) {
                    return Err(error!(Usage, "the Avro schema defines `{name}` twice"));
                }
            }
            let forbidden = match &avro_type.kind {
                TypeKind::Record(record) => record
                    .fields
                    .iter()
                    .map(|field| &field.name)
                    .find(|name| !is_legal(name)),
                TypeKind::Enum(symbols) => symbols.list.iter().find(|symbol| !is_legal(symbol)),
                TypeKind::Union(branches) => {
                    let mut seen = HashSet::new();
                    let mut branches = branches.iter().map(|id| &self[*id]);
                    if let Some(twice) = branches
                        .find(|branch| !seen.insert((branch.kind.type_name(), &branch.name)))
                    {
                        return Err(error!(
                            Usage,
                            "a union in the Avro schema has {twice} twice"
                        ));
                    }
                    None
                }
                _ => None,
            };
            if let Some(name) = forbidden {
                return Err(illegal(name));
            }
        }
        Ok(())
    }
}
