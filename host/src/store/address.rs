//! The text of a store and a name, and the files that they stand for.
//!
//! ```text
//! rillgate.NAMESPACE@NAME-IDENTITY@SHAPE
//! ```
//!
//! `NAME` is only for people: it is cut short, and keeps its letters and digits alone. `IDENTITY`
//! is a hash of the kind and the whole name, and `SHAPE` a hash of the format's version and all that
//! the layout depends on.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use rillgate_core::Secret;
use rillgate_core::sync::Word;

use crate::{ConfigError, os};

/// What every segment's file name begins with.
pub const PREFIX: &str = "rillgate.";

/// In place of a shape, for a segment that is still being made.
pub const DRAFT: &str = "draft-";

const MAX_NAMESPACE: usize = 128;
const MAX_NAME: usize = 1024;
const SHOWN: usize = 48;

/// A hash that is the same in every process and every release.
pub fn digest(text: &str) -> u64 {
    Secret::new(0).hash(text).0
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

/// Text up to its first character that is not plain. What follows that may be a password.
fn quotable(text: &str) -> String {
    let plain = text.chars().take_while(|&c| is_plain(c)).count();
    let head: String = text.chars().take((plain + 1).min(SHOWN)).collect();
    if head.len() < text.len() { head + "..." } else { head }
}

/// The name that a `kind` of thing needs on a shared store.
pub fn checked_name<'a>(name: Option<&'a str>, kind: &str) -> Result<&'a str, ConfigError> {
    match name {
        Some(name) if name.len() > MAX_NAME => {
            Err(ConfigError::new(format!("name is too long: write {MAX_NAME} bytes at most")))
        }
        Some(name) if !name.is_empty() => Ok(name),
        _ => {
            let advice = "give it a name, the same in every process that shares it";
            Err(ConfigError::new(format!("a {kind} on a shared store has no name: {advice}")))
        }
    }
}

/// A name as it is shown to people in that of a file or a key.
pub fn slug(name: &str) -> String {
    name.chars().take(SHOWN).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
}

/// A namespace of shared memory.
#[derive(Clone, Debug)]
pub struct Namespace {
    text: String,
    pub directory: &'static Path,
}

impl Namespace {
    /// The namespace that `store` names, or `None` for `"memory"`.
    pub fn parse(store: &str) -> Result<Option<Self>, ConfigError> {
        let advice = "write \"memory\", \"shm://NAMESPACE\" or \"redis://HOST\"";
        let text = match store.trim().split_once("://") {
            None if store.trim().eq_ignore_ascii_case("memory") => return Ok(None),
            Some((scheme, "")) if scheme.eq_ignore_ascii_case("memory") => return Ok(None),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("shm") => rest,
            _ => {
                let head = quotable(store.trim());
                return Err(ConfigError::new(format!("store {head:?} is unknown: {advice}")));
            }
        };
        let text = text.strip_suffix('/').unwrap_or(text);
        if !(1..=MAX_NAMESPACE).contains(&text.len()) || !text.chars().all(is_plain) {
            let shown = quotable(text);
            return Err(ConfigError::new(format!(
                "namespace {shown:?} will not do: after shm://, write 1 to {MAX_NAMESPACE} letters, \
                 digits, dots, hyphens or underscores"
            )));
        }
        let unsupported = |why| ConfigError::unavailable(format!("store shm://{text}: {why}"));
        match os::directory() {
            None => Err(unsupported("shared memory is not supported on this system")),
            Some(_) if !Word::is_native() => Err(unsupported(
                "shared memory is not supported on a processor with no 128-bit compare-and-swap",
            )),
            Some(directory) => Ok(Some(Self { text: text.to_owned(), directory })),
        }
    }

    /// What the names of its files begin with.
    pub fn prefix(&self) -> String {
        format!("{PREFIX}{}@", self.text)
    }

    pub fn error(&self, problem: impl Display) -> ConfigError {
        ConfigError::unavailable(format!("store shm://{}: {problem}", self.text))
    }
}

/// A name in a namespace.
#[derive(Clone, Debug)]
pub struct Address {
    pub namespace: Namespace,
    pub name: String,
    /// What the file names of all its shapes begin with.
    pub stem: String,
}

impl Address {
    /// The address of one `kind` of thing, or `None` if `store` is this process's memory.
    pub fn new(store: &str, name: Option<&str>, kind: &str) -> Result<Option<Self>, ConfigError> {
        let Some(namespace) = Namespace::parse(store)? else { return Ok(None) };
        let name = checked_name(name, kind)?.to_owned();
        let (shown, identity) = (slug(&name), digest(&format!("{kind} {name}")));
        let stem = format!("{}{shown}-{identity:016x}@", namespace.prefix());
        Ok(Some(Self { namespace, name, stem }))
    }

    /// The file of one shape, or of a draft.
    pub fn path(&self, mark: &str, number: u64) -> PathBuf {
        self.namespace.directory.join(format!("{}{mark}{number:016x}", self.stem))
    }

    pub fn error(&self, problem: impl Display) -> ConfigError {
        self.namespace.error(format_args!("name {:?}: {problem}", self.name))
    }
}
