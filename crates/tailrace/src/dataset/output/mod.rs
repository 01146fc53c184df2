//! Which files a writer's rows go to.

pub(crate) mod naming;
pub(crate) mod rolling;
