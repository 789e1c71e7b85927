//! Start-up and a timer for RV32 on QEMU's virt board.

use riscv::register::{mcause, mie, mstatus};

const MTIME: *const u32 = 0x0200_bff8 as _;
const MTIMECMP: *mut [u32; 2] = 0x0200_4000 as _;

core::arch::global_asm!(
    ".section .text.start, \"ax\"",
    ".global _start",
    "_start:",
    "la sp, stack_top",
    "la t0, 1f",
    "csrw mtvec, t0",
    "j {start}",
    ".macro each_saved op",
    ".set offset, 0",
    ".irp register, ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7",
    "\\op \\register, offset(sp)",
    ".set offset, offset + 4",
    ".endr",
    ".endm",
    ".balign 4",
    "1: addi sp, sp, -64",
    "each_saved sw",
    "call {trap}",
    "each_saved lw",
    "addi sp, sp, 64",
    "mret",
    start = sym start,
    trap = sym trap,
);

extern "C" fn start() -> ! {
    // SAFETY: this is outside any critical section.
    unsafe { mstatus::set_mie() };
    crate::main()
}

extern "C" fn trap() {
    assert!(mcause::read().is_interrupt(), "exception {}", mcause::read().code());
    // SAFETY: masking an interrupt breaks nothing.
    unsafe { mie::clear_mtimer() };
    crate::race::on_timer();
}

/// Asks for one interrupt, after about this many instructions.
pub fn interrupt_after(instructions: u32) {
    // SAFETY: these are the board's timer registers, and their interrupt is masked until the end.
    // A run ends long before the time outgrows its low word.
    unsafe {
        MTIMECMP.write_volatile([MTIME.read_volatile() + instructions, 0]);
        mie::set_mtimer();
    }
}
