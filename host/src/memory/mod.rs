//! The memory of a limiter: on the heap, or in a file that a host's processes map.
//!
//! Nothing is moved or freed while the limiter lives, and zeros are the start of everything.

mod arena;
mod chunk;
mod mapping;
mod pages;
mod placed;
mod records;
mod table;

pub(crate) use arena::{Arena, Layout, Need};
use chunk::Chunk;
pub(crate) use mapping::Mapping;
pub(crate) use placed::Placed;
pub(crate) use records::RecordStore;
pub(crate) use table::{RingStore, Table};
