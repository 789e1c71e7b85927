//! The system calls that the tests make. Each panics if it fails.

#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::AtomicU64;
use std::{io, mem, ptr, slice};

use libc::{c_int, c_ulong, pid_t};

#[track_caller]
fn check(result: c_int) -> c_int {
    assert!(result != -1, "{}", io::Error::last_os_error());
    result
}

/// The child's id, or `None` in the child.
pub fn fork() -> Option<pid_t> {
    // SAFETY: the C library's allocator survives a fork, and a child touches no other lock of its
    // parent's threads but rillgate's, which are under test.
    Some(check(unsafe { libc::fork() })).filter(|&id| id != 0)
}

/// Ends this process, and runs no destructor.
pub fn exit(code: c_int) -> ! {
    // SAFETY: it touches no memory.
    unsafe { libc::_exit(code) }
}

pub fn signal(id: pid_t, signal: c_int) {
    // SAFETY: it touches no memory.
    check(unsafe { libc::kill(id, signal) });
}

/// Waits for a child to end or stop.
pub fn wait(id: pid_t) -> ExitStatus {
    let mut status = 0;
    // SAFETY: it writes only the status.
    check(unsafe { libc::waitpid(id, &mut status, libc::WUNTRACED) });
    ExitStatus::from_raw(status)
}

pub fn die_with_parent() {
    // SAFETY: it touches no memory.
    check(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as c_ulong) });
}

pub fn die_in(seconds: u32) {
    // SAFETY: it touches no memory.
    unsafe { libc::alarm(seconds) };
}

/// Becomes the user `nobody`, and says whether this process had the right to.
pub fn become_nobody() -> bool {
    // SAFETY: it touches no memory.
    unsafe { libc::setuid(65534) == 0 }
}

/// Makes a time namespace for this process's children, in a user namespace that allows it.
pub fn unshare_time() {
    // SAFETY: it touches no memory.
    check(unsafe { libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWTIME) });
}

/// Keeps this thread, and those that it starts, on the processor that it is on.
pub fn stay_on_one_processor() {
    // SAFETY: zeros are an empty set, and its size is passed with it.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        libc::CPU_SET(check(libc::sched_getcpu()) as usize, &mut set);
        check(libc::sched_setaffinity(0, size_of_val(&set), &set));
    }
}

/// Runs `work` while no file can be opened.
pub fn without_descriptors<T>(work: impl FnOnce() -> T) -> T {
    let mut usual = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: it writes only the limit.
    check(unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut usual) });
    // SAFETY: it only reads the limit.
    let set = |limit| check(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) });
    set(libc::rlimit { rlim_cur: 0, ..usual });
    let result = work();
    set(usual);
    result
}

/// From now on, any system call but [`exit`] ends this process with `SIGSYS`, and dumps no core.
pub fn forbid_system_calls() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_exit_group as u32, 1),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_KILL_PROCESS, 0),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let [no, yes, filter]: [c_ulong; 3] = [0, 1, libc::SECCOMP_MODE_FILTER.into()];
    // SAFETY: the program and its steps outlive the call that copies them.
    unsafe {
        check(libc::prctl(libc::PR_SET_DUMPABLE, no));
        check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, yes, no, no, no));
        check(libc::prctl(libc::PR_SET_SECCOMP, filter, &raw const program));
    }
}

/// A file with no name.
pub fn memory_file() -> OwnedFd {
    // SAFETY: the name ends with a zero, and nothing else owns the descriptor.
    unsafe { OwnedFd::from_raw_fd(check(libc::memfd_create(c"test".as_ptr(), libc::MFD_CLOEXEC))) }
}

/// Gives a file the length of `len` words, and maps them for good.
pub fn map_words(file: BorrowedFd<'_>, len: usize) -> &'static [AtomicU64] {
    let (file, bytes) = (file.as_raw_fd(), len * size_of::<AtomicU64>());
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the mapping is new, is never unmapped, and any bytes are atomic words.
    unsafe {
        check(libc::ftruncate(file, bytes as _));
        let start = libc::mmap(ptr::null_mut(), bytes, access, libc::MAP_SHARED, file, 0);
        assert_ne!(start, libc::MAP_FAILED);
        slice::from_raw_parts(start.cast(), len)
    }
}
