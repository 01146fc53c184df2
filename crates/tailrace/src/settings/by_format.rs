//! The options that only one format has.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use crate::error::{Error, Result, error};

/// One format's options for reading or for writing.
pub(crate) trait OwnOptions: Any + Clone + Default + Send + Sync {
    /// The format's title in the registry.
    const FORMAT: &'static str;

    fn effect(&self) -> Effect {
        Effect::Tuning
    }
}

/// What would come of ignoring a format's options for some file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    /// Nothing, so an input may mix that format with others.
    Tuning,
    /// It would give other columns, or be read by metadata that is not its own.
    Columns,
    /// It would give other rows.
    Rows,
}

/// Each format's own options, found by type, so that the layers below the formats know none of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct FormatOptions(HashMap<TypeId, Given>);

#[derive(Clone, Debug)]
struct Given {
    format: &'static str,
    effect: Effect,
    options: Arc<dyn Any + Send + Sync>,
}

impl FormatOptions {
    pub(crate) fn get<T: OwnOptions>(&self) -> T {
        let given = self.0.get(&TypeId::of::<T>());
        let given = given.and_then(|given| given.options.downcast_ref::<T>());
        given.cloned().unwrap_or_default()
    }

    pub(crate) fn put<T: OwnOptions>(&mut self, options: T) {
        let given = Given {
            format: T::FORMAT,
            effect: options.effect(),
            options: Arc::new(options),
        };
        self.0.insert(TypeId::of::<T>(), given);
    }

    pub(crate) fn update<T: OwnOptions>(
        &mut self,
        change: impl FnOnce(T) -> Result<T>,
    ) -> Result<()> {
        self.put(change(self.get())?);
        Ok(())
    }

    /// The titles of the formats whose options were given, and have at least this effect.
    pub(crate) fn formats(&self, effect: Effect) -> impl Iterator<Item = &'static str> {
        let given = self.0.values().filter(move |given| given.effect >= effect);
        given.map(|given| given.format)
    }

    /// Fails if options with at least this effect were given for another format than `title`.
    pub(crate) fn check_all_are_for(&self, title: &str, effect: Effect) -> Result<()> {
        let other = self.formats(effect).filter(|format| *format != title).min();
        other.map_or(Ok(()), |other| Err(cannot_apply(other, title)))
    }
}

fn cannot_apply(given: &str, found: &str) -> Error {
    error!(
        Usage,
        "an option for {given} was given, and cannot apply to {found}"
    )
}
