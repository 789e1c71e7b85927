//! The two ways to run the script.
//!
//! As a function it lives on in the server, and is spared setting itself up for each call, which takes
//! as long as a decision. Where functions are unknown or forbidden, it is a plain script.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::race::OnceBox;
use redis::{Connection, RedisError, RedisResult, Script, cmd};

use crate::redis::request::{Batch, SCRIPT};

/// A way's command, what it names the script by, and the text to load.
struct Way {
    command: &'static str,
    name: String,
    text: String,
}

fn way(is_plain: bool) -> &'static Way {
    static WAYS: OnceBox<[Way; 2]> = OnceBox::new();
    &WAYS.get_or_init(|| Box::new(ways()))[usize::from(is_plain)]
}

/// As a function, and as a script.
fn ways() -> [Way; 2] {
    let build = format!("local function build()\n{SCRIPT}\nend");
    let script = format!("{build}\nreturn build()(KEYS, ARGV)");
    let hash = Script::new(&script).get_hash().to_owned();
    // Lua's libraries are out of reach until the first call.
    let (name, serve) =
        (format!("rillgate_{}", &hash[..16]), "serve = serve or build() return serve(...)");
    let function = format!(
        "#!lua name={name}\n{build}\nlocal serve\nredis.register_function('{name}', function(...) {serve} end)"
    );
    [
        Way { command: "FCALL", name, text: function },
        Way { command: "EVALSHA", name: hash, text: script },
    ]
}

/// How one link runs the script. Relaxed: only the thread that has the flight uses it.
#[derive(Default)]
pub struct Runner {
    is_plain: AtomicBool,
}

impl Runner {
    pub fn is_plain(&self) -> bool {
        self.is_plain.load(Relaxed)
    }

    /// Appends the command that serves `batch`.
    pub fn write(&self, batch: &Batch, out: &mut Vec<u8>) {
        let Way { command, name, .. } = way(self.is_plain());
        let mut call = cmd(command);
        let Batch { keys, annexes, requests, .. } = batch;
        call.arg(name).arg(keys.len() + annexes.len()).arg(keys).arg(annexes).arg(requests);
        batch.plans.iter().for_each(|plan| _ = call.arg(&plan[..]));
        call.write_packed_command(out);
    }

    /// Whether `error` means that the server has yet to be given the script, in a way that it takes.
    pub fn is_missing(&self, error: &RedisError, was_plain: bool) -> bool {
        let says = |words| error.detail().is_some_and(|detail| detail.contains(words));
        if !was_plain && (error.code() == Some("NOPERM") || says("unknown command")) {
            self.is_plain.store(true, Relaxed);
            return true;
        }
        error.code() == Some("NOSCRIPT") || says("Function not found")
    }

    pub fn load(&self, connection: &mut Connection) -> RedisResult<()> {
        if !self.is_plain() {
            match cmd("FUNCTION").arg("LOAD").arg("REPLACE").arg(&way(false).text).exec(connection)
            {
                Err(refusal) if refusal.code().is_some() => self.is_plain.store(true, Relaxed),
                loaded => return loaded,
            }
        }
        cmd("SCRIPT").arg("LOAD").arg(&way(true).text).exec(connection)
    }
}
