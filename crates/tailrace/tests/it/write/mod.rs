mod concurrent;
pub mod history;
mod prepared;
mod rolling;
