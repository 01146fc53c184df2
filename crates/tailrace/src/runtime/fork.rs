//! Safety across `fork`: the child gets a copy of the parent's memory, but none of its threads.

use std::ops::{Deref, DerefMut};
use std::process;
use std::sync::OnceLock;

use crate::error::{Result, error};

/// A static with a separate value in each process. It uses no mutex, because a child could inherit
/// one that is locked.
pub(crate) struct PerProcess<T>(OnceLock<Box<Generation<T>>>);

/// One process's value. A child appends its own to the list that it inherits.
struct Generation<T> {
    process: u32,
    value: T,
    next: PerProcess<T>,
}

impl<T: Default> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(crate) fn get(&self) -> &T {
        let process = process::id();
        let fresh = || {
            Box::new(Generation {
                process,
                value: T::default(),
                next: Self::new(),
            })
        };
        let mut generation = self.0.get_or_init(fresh);
        while generation.process != process || generation.next.0.get().is_some() {
            generation = generation.next.0.get_or_init(fresh);
        }
        &generation.value
    }
}

/// A value that works only in the process that made it. A child leaks its copy, because dropping it
/// would remove the parent's staged files.
pub(crate) struct ProcessBound<T> {
    process: u32,
    value: Option<T>,
}

impl<T> ProcessBound<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            process: process::id(),
            value: Some(value),
        }
    }

    /// Fails in a child. It costs a system call, so call it only before waiting.
    pub(crate) fn check(&self) -> Result<()> {
        if self.process == process::id() {
            return Ok(());
        }
        Err(error!(
            Usage,
            "a reader or writer made before a fork works only in the parent"
        ))
    }
}

impl<T> Deref for ProcessBound<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("only drop takes the value")
    }
}

impl<T> DerefMut for ProcessBound<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("only drop takes the value")
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        if self.process != process::id() {
            std::mem::forget(self.value.take());
        }
    }
}
