//! YAML 1.1 as Helm reads and writes it.

mod order;
mod read;
mod scalar;
mod string;
mod write;

pub use read::{read, read_all, read_outline};
pub use write::{Style, write};
