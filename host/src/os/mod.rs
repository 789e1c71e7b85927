//! The system calls behind shared memory. To support another system, write this module for it.

use std::io;

cfg_select! {
    target_os = "linux" => {
        mod linux;
        pub use linux::*;
    }
    _ => {
        mod unsupported;
        pub use unsupported::*;
    }
}

/// What a file is, and whose.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    /// The same for every name and descriptor of one file.
    pub identity: (u64, u64),
    pub len: u64,
    /// Whether it still has a name.
    pub is_linked: bool,
    pub is_regular: bool,
    /// Whether it is this user's.
    pub is_ours: bool,
    /// Whether other users have no access.
    pub is_private: bool,
}

/// A lock on one byte of a file. The system ends each kind when its holders die.
#[derive(Clone, Copy, Debug)]
pub enum Lock {
    /// Lasts while any process has this opening of the file, and admits others like it.
    Shared,
    /// The same, and admits no other.
    Exclusive,
    /// Ends a lock of either of those kinds.
    End,
    /// Is this process's own, and ends when it closes any descriptor of the file.
    Process,
}

/// Whether an error means that the system is out of shared memory.
pub fn is_full(error: &io::Error) -> bool {
    use io::ErrorKind::{QuotaExceeded, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded)
}
