#[cfg(feature = "object-store")]
mod store;
#[cfg(windows)]
mod windows;
