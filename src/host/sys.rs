//! The system calls that have no safe wrapper. All of the project's `unsafe` is here.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io;
use std::mem::{MaybeUninit, zeroed};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr::{null, null_mut};

use super::mark::Mark;
use super::process::{Io, Pid};

const ENDING: [c_int; 3] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP];

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

fn signal_set(signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: all zeros is the empty set, and `sigaddset` writes only to the set.
    unsafe {
        let mut set = zeroed();
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Gives every signal its default action, for children to inherit, and returns a descriptor that becomes readable when
/// this process is asked to end. Call it before starting any thread, since threads inherit the mask.
pub fn take_over_signals() -> io::Result<OwnedFd> {
    let ending = signal_set(&ENDING);
    let blocked = signal_set(&[ENDING, [libc::SIGPIPE, libc::SIGXFSZ, libc::SIGCONT]].concat());
    let default_action = [0u64; 8];
    // SAFETY: the pointers are to live values of at least the size that the kernel reads, and all zeros is `SIG_DFL` in
    // every layout. The raw call also reaches the two signals that glibc hides and its `posix_spawn` leaves ignored.
    // The descriptor is new, so nothing else owns it.
    unsafe {
        checked(libc::sigprocmask(libc::SIG_SETMASK, &blocked, null_mut()))?;
        for signal in 1..=64 {
            libc::syscall(libc::SYS_rt_sigaction, signal, default_action.as_ptr(), null::<c_void>(), 8usize);
        }
        Ok(OwnedFd::from_raw_fd(checked(libc::signalfd(-1, &ending, libc::SFD_CLOEXEC))?))
    }
}

/// Does what Ctrl-Z would have done had it not been caught, and returns when this process is continued. Where no shell
/// could continue it, the kernel does not stop it.
pub fn suspend_self() {
    // SAFETY: all zeros is `SIG_DFL` with no flags, and the handler that is put back is the one that was there.
    unsafe {
        let (default, mut handler) = (zeroed::<libc::sigaction>(), zeroed());
        libc::sigaction(libc::SIGTSTP, &default, &mut handler);
        libc::raise(libc::SIGTSTP);
        libc::sigaction(libc::SIGTSTP, &handler, null_mut());
    }
}

/// Has a write past `ulimit -f` fail, where it would kill. Unlike ignoring the signal, this does not pass to children.
pub fn survive_file_size_limit() {
    extern "C" fn pass(_: c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { libc::signal(libc::SIGXFSZ, pass as extern "C" fn(c_int) as libc::sighandler_t) };
}

/// Keeps a descriptor that this process inherited from reaching its children.
pub fn close_on_exec(descriptor: c_int) {
    // SAFETY: this changes one flag, and fails harmlessly if the descriptor is not open.
    unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
}

/// Whether a signal that [`take_over_signals`] listens for has come. Nobody takes those, so they stay pending.
pub fn is_asked_to_end() -> bool {
    is_any_pending(&ENDING)
}

/// Like [`take_continuation`], but the signal stays.
pub fn was_continued() -> bool {
    is_any_pending(&[libc::SIGCONT])
}

fn is_any_pending(signals: &[c_int]) -> bool {
    let mut pending = signal_set(&[]);
    // SAFETY: the calls touch only the set.
    unsafe { libc::sigpending(&mut pending) == 0 && signals.iter().any(|&each| libc::sigismember(&pending, each) == 1) }
}

/// Whether a `SIGCONT` has come since the last call, or since [`take_over_signals`].
pub fn take_continuation() -> bool {
    // SAFETY: all zeros is a time of none, and the call only reads its arguments.
    unsafe { libc::sigtimedwait(&signal_set(&[libc::SIGCONT]), null_mut(), &zeroed()) == libc::SIGCONT }
}

pub(super) fn lock_limit(pid: Pid) -> Option<u64> {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call writes only to `limit`.
    (unsafe { libc::prlimit64(pid, libc::RLIMIT_LOCKS, null(), &mut limit) } == 0).then_some(limit.rlim_cur)
}

/// The CPU seconds of all of a process's threads, to the nanosecond.
pub fn cpu_seconds(pid: Pid) -> Option<f64> {
    // SAFETY: all zeros is a valid time, and the calls write only to these locals.
    unsafe {
        let (mut clock, mut time) = (0, zeroed::<libc::timespec>());
        (libc::clock_getcpuclockid(pid, &mut clock) == 0 && libc::clock_gettime(clock, &mut time) == 0)
            .then_some(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
    }
}

/// How a process ended, and what it used together with the children that it waited for.
pub struct Remains {
    pub status: ExitStatus,
    pub cpu_seconds: f64,
    /// Of the largest single process, in bytes.
    pub peak_memory: u64,
    /// Only what reached a disk.
    pub disk: Io,
}

/// `None` unless `pid` is a child that has exited.
pub fn reap(pid: Pid) -> Option<Remains> {
    // SAFETY: all zeros is a valid `rusage`, and the call writes only to these locals.
    let (reaped, status, usage) = unsafe {
        let (mut status, mut usage) = (0, zeroed::<libc::rusage>());
        (libc::wait4(pid, &mut status, libc::WNOHANG | libc::__WALL, &mut usage), status, usage)
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    (reaped == pid).then(|| Remains {
        status: ExitStatus::from_raw(status),
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_memory: (usage.ru_maxrss as u64) << 10,
        disk: Io { read: usage.ru_inblock as u64 * 512, written: usage.ru_oublock as u64 * 512 },
    })
}

/// Whether `waitid` found a child to wait for. It reaps none.
fn peek(kind: libc::idtype_t, pid: Pid, flags: c_int) -> bool {
    loop {
        let mut info = MaybeUninit::uninit();
        let flags = flags | libc::WEXITED | libc::WNOWAIT;
        // SAFETY: the call writes only to `info`, which is never read.
        match checked(unsafe { libc::waitid(kind, pid as libc::id_t, info.as_mut_ptr(), flags) }) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result.is_ok(),
        }
    }
}

/// Blocks until this child has exited, and leaves it to be reaped, so that its id is not reused meanwhile.
pub fn await_exit(pid: Pid) {
    peek(libc::P_PID, pid, 0);
}

/// Whether the calling thread has children, dead or alive. Those of other threads do not count.
pub fn thread_has_children() -> bool {
    peek(libc::P_ALL, 0, libc::WNOHANG | libc::__WNOTHREAD)
}

/// A program to start, in a process group of its own.
pub struct Program<'a> {
    pub path: &'a CStr,
    pub arguments: &'a [&'a CStr],
    pub environment: &'a [&'a CStr],
    /// Its stdout and stderr, neither below 3. It inherits stdin.
    pub outputs: [BorrowedFd<'a>; 2],
    pub mark: Mark,
    /// Its soft and hard limits on open descriptors.
    pub descriptor_limits: [u64; 2],
}

/// Starts programs the way `posix_spawn` does, in a child that borrows this process's memory until it execs.
///
/// `posix_spawn` itself cannot set the mark or a limit. It also maps a stack and resets 64 signals for every child,
/// where this keeps one stack and relies on [`take_over_signals`] having left no handler to run in the child.
pub struct Spawner {
    stack: Box<[MaybeUninit<u128>]>,
    /// The arguments and then the environment, each ended by a null.
    pointers: Vec<*const c_char>,
}

struct Handover<'a> {
    program: &'a Program<'a>,
    pointers: &'a [*const c_char],
    errno: c_int,
}

impl Default for Spawner {
    fn default() -> Spawner {
        Spawner { stack: Box::new_uninit_slice(4096), pointers: Vec::new() }
    }
}

impl Spawner {
    /// The child is killed if the calling thread ends first.
    pub fn spawn(&mut self, program: &Program) -> io::Result<Pid> {
        self.pointers.clear();
        for list in [program.arguments, program.environment] {
            self.pointers.extend(list.iter().map(|text| text.as_ptr()).chain([null()]));
        }
        let mut handover = Handover { program, pointers: &self.pointers, errno: 0 };
        let (top, flags) = (self.stack.as_mut_ptr_range().end, libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD);
        // SAFETY: `CLONE_VFORK` suspends this thread until the child has exec'd or exited, so the child has the stack,
        // the handover and this thread's `errno` to itself, and all that they point to outlives its use.
        let pid = checked(unsafe { libc::clone(become_program, top.cast(), flags, (&raw mut handover).cast()) })?;
        if handover.errno != 0 {
            await_exit(pid);
            reap(pid);
            return Err(io::Error::from_raw_os_error(handover.errno));
        }
        Ok(pid)
    }
}

/// Runs in the child, in its parent's memory: it must not allocate, lock or panic.
extern "C" fn become_program(handover: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes its handover and is suspended. The calls are plain system calls on values that the
    // handover keeps alive, and both lists in `pointers` end in a null.
    unsafe {
        let handover = &mut *handover.cast::<Handover>();
        let Program { path, arguments, outputs, mark, descriptor_limits: [soft, hard], .. } = *handover.program;
        if let Some(mark) = mark.to_limit() {
            // Fails where the hard limit was lowered; the attempt's processes are then known by their family alone.
            libc::setrlimit64(libc::RLIMIT_LOCKS, &libc::rlimit64 { rlim_cur: mark, rlim_max: u64::MAX });
        }
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
        let ready = libc::setpgid(0, 0) == 0
            && libc::dup2(outputs[0].as_raw_fd(), 1) == 1
            && libc::dup2(outputs[1].as_raw_fd(), 2) == 2
            && libc::setrlimit64(libc::RLIMIT_NOFILE, &libc::rlimit64 { rlim_cur: soft, rlim_max: hard }) == 0
            && libc::sigprocmask(libc::SIG_SETMASK, &signal_set(&[]), null_mut()) == 0;
        if ready {
            let pointers = handover.pointers.as_ptr();
            libc::execve(path.as_ptr(), pointers, pointers.add(arguments.len() + 1));
        }
        handover.errno = *libc::__errno_location();
        libc::_exit(127)
    }
}
