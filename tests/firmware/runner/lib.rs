//! Links, measures and runs what `make firmware` has built.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A processor, and the emulated board that has it.
pub struct Chip {
    pub target: &'static str,
    qemu: &'static str,
    gcc: &'static str,
}

pub const M0: Chip = Chip {
    target: "thumbv6m-none-eabi",
    qemu: "qemu-system-arm -M microbit",
    gcc: "-mcpu=cortex-m0",
};

pub const M4F: Chip = Chip {
    target: "thumbv7em-none-eabihf",
    qemu: "qemu-system-arm -M mps2-an386",
    gcc: "-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16",
};

/// With no atomic instructions at all.
pub const RV32: Chip = Chip {
    target: "riscv32imc-unknown-none-elf",
    qemu: "qemu-system-riscv32 -M virt -bios none -cpu rv32,a=false",
    gcc: "",
};

#[derive(Clone, Copy, Debug)]
pub enum Language {
    Rust,
    C,
}

pub const LANGUAGES: [Language; 2] = [Language::Rust, Language::C];

/// The functions of parts.rs and parts.c.
pub const PARTS: [&str; 13] = [
    "token_bucket",
    "leaky_bucket",
    "fixed_window",
    "smooth_bursty",
    "smooth_warming_up",
    "sliding_window",
    "sliding_log",
    "sliding_counter",
    "token_bucket_keyed",
    "sliding_window_keyed",
    "semaphore",
    "breaker",
    "ticks",
];

const BUILT: &str = "target/firmware-tests";

/// The repository, where every command runs.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..")
}

/// Runs a line of words, and returns all that it printed: as an error if it failed.
pub fn attempt(line: &str) -> Result<String, String> {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    let output = command.args(words).current_dir(root()).stdin(Stdio::null()).output();
    let output = output.unwrap_or_else(|error| panic!("{line}: {error}. Run .ci/cross"));
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(text) } else { Err(format!("{}\n{text}", output.status)) }
}

pub fn run(line: &str) -> String {
    attempt(line).unwrap_or_else(|error| panic!("{line}\n{error}"))
}

impl Chip {
    /// One of rust/examples.
    pub fn rust(&self, file: &str) -> String {
        format!("{BUILT}/{}/release/examples/{file}", self.target)
    }

    pub fn c_library(&self) -> String {
        format!("target/c/{}/librillgate_core.a", self.target)
    }

    /// Builds an image with no libc, from `sources` in c/ and then the `rest` of a command line.
    pub fn link(&self, sources: &[&str], rest: &str) -> Result<String, String> {
        // Tests run side by side, each on a thread with its name.
        let name = std::thread::current().name().unwrap().replace(':', "-");
        let image = format!("{BUILT}/{}/{name}.elf", self.target);
        let sources: String = sources.iter().map(|it| format!(" tests/firmware/c/{it}")).collect();
        attempt(&format!(
            "arm-none-eabi-gcc {} -mthumb -Os -std=c11 -Wall -Wextra -pedantic -Werror -Iinclude \
             -ffreestanding -ffunction-sections -fdata-sections -nostdlib -Ttests/firmware/c/link.ld \
             -Wl,--gc-sections,-z,noexecstack -o {image} {sources} {rest}",
            self.gcc
        ))?;
        Ok(image)
    }

    /// Builds a C program for the board.
    pub fn c(&self, sources: &[&str]) -> Result<String, String> {
        self.link(&[&["board.c"], sources].concat(), &format!("{} -lgcc", self.c_library()))
    }

    /// Runs an image to its end, and returns what it printed. Emulated time is a count of
    /// instructions, so every run is the same. A deadlock is status 124.
    pub fn boot(&self, image: &str) -> String {
        let printed = run(&format!(
            "timeout 120 {} -display none -serial none -monitor none -nic none \
             -icount shift=7,sleep=off -semihosting-config enable=on,target=native -kernel {image}",
            self.qemu
        ));
        printed.split_inclusive('\n').filter(|line| !line.starts_with("qemu-system-")).collect()
    }
}

/// In bytes. RAM leaves out the stack.
#[derive(Debug)]
pub struct Size {
    pub flash: u32,
    pub ram: u32,
}

/// Measures a Cortex-M0 image of one of the [`PARTS`], with all that it needs.
pub fn size(language: Language, part: &str) -> Size {
    let (sources, library) = match language {
        Language::Rust => (&[][..], M0.rust("libparts.a")),
        Language::C => (&["parts.c", "guarded.c"][..], M0.c_library()),
    };
    let image = M0.link(sources, &format!("-Wl,-e,{part},--require-defined={part} {library}"));
    let image = image.unwrap_or_else(|error| panic!("{part}: {error}"));
    let table = run(&format!("arm-none-eabi-size {image}"));
    let numbers: Vec<u32> = table.split_whitespace().filter_map(|it| it.parse().ok()).collect();
    let [text, data, bss, ..] = numbers[..] else { panic!("{table}") };
    Size { flash: text + data, ram: data + bss }
}
