"""Landlock decides which files a process reaches, and seccomp which system calls it makes.

Landlock alone leaves UDP, Unix sockets and a file's mode open, and before Linux 6.12 signals too. So the calls are
listed, and the same list serves every version.
"""

import errno
import fcntl
import os
import termios
from collections.abc import Iterator
from pathlib import Path

import pyseccomp as seccomp
from py_landlock import AccessFs, Landlock
from pyseccomp import EQ, MASKED_EQ, Arg

from .policy import Policy

# Each touches only this process, what it has open, or a path that Landlock guards.
_ALLOWED = """
    read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range sendfile
    copy_file_range dup dup2 dup3 pipe pipe2 fsync fdatasync ftruncate fadvise64 memfd_create eventfd2
    stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat getdents64
    getcwd chdir fchdir umask mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 symlink symlinkat
    brk mmap mremap munmap mprotect madvise mincore msync membarrier get_mempolicy
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_sigpending sigaltstack restart_syscall
    futex set_robust_list set_tid_address rseq arch_prctl sched_yield sched_getaffinity sched_getparam
    sched_getscheduler sched_get_priority_min sched_get_priority_max getcpu
    fork vfork execve wait4 waitid exit exit_group
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait pause
    nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times setitimer getitimer alarm
    getpid gettid getppid getpgrp getpgid getuid geteuid getgid getegid getgroups getrusage getrlimit
    uname sysinfo getrandom
""".split()  # noqa: SIM905
# These report success and do nothing, so that killing the process group ends all that it started.
_IGNORED = ("setsid", "setpgid")
# The C library falls back on an older call when told that these do not exist.
_ABSENT = ("clone3", "openat2")
_NEW_NAMESPACES = 0x7E020000
_FCNTL = ("F_DUPFD", "F_DUPFD_CLOEXEC", "F_GETFD", "F_SETFD", "F_GETFL", "F_SETFL")  # F_SETOWN would signal
_IOCTL = ("TCGETS", "TIOCGWINSZ", "FIONREAD", "FIONBIO", "FIOCLEX", "FIONCLEX")
_INT = 0xFFFFFFFF  # the kernel reads only this much of an int argument

_READ = AccessFs.READ_FILE | AccessFs.EXECUTE
_OWN = AccessFs.READ_FILE | AccessFs.READ_DIR | AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.REFER
_OWN |= AccessFs.MAKE_REG | AccessFs.MAKE_DIR | AccessFs.MAKE_SYM | AccessFs.REMOVE_FILE | AccessFs.REMOVE_DIR


def confine(policy: Policy) -> None:
    _restrict_files(policy)
    _restrict_calls()


def _without(path: Path, hidden: list[Path]) -> Iterator[Path]:
    """Landlock can only allow, so a folder that holds something hidden is allowed piece by piece."""
    if any(map(path.is_relative_to, hidden)):
        return
    if not (inside := [each for each in hidden if each.is_relative_to(path)]):
        yield path
        return
    for entry in path.iterdir():
        if not entry.is_symlink():  # a link's target is judged where it lies
            yield from _without(entry, inside)


def _restrict_files(policy: Policy) -> None:
    rules, hidden = Landlock(strict=False), policy.unreadable()
    for root in policy.readable():
        rules.add_path_rule(*_without(root, hidden), access=_READ)
        if root.is_dir():
            rules.add_path_rule(root, access=AccessFs.READ_DIR)
    rules.add_path_rule(os.devnull, access=AccessFs.READ_FILE | AccessFs.WRITE_FILE)
    rules.add_path_rule(policy.scratch, access=_OWN)
    rules.apply()


def _conditional_calls() -> Iterator[tuple[str, Arg]]:
    me = os.getpid()
    for name, flags in (("open", 1), ("openat", 2)):
        # Before Linux 6.2, Landlock lets a file that is opened for reading be truncated.
        yield name, Arg(flags, MASKED_EQ, os.O_TRUNC, 0)
        yield from ((name, Arg(flags, MASKED_EQ, os.O_ACCMODE, mode)) for mode in (os.O_WRONLY, os.O_RDWR))
    yield from (("kill", Arg(0, MASKED_EQ, _INT, pid)) for pid in (me, 0))
    yield "tgkill", Arg(0, MASKED_EQ, _INT, me)
    yield from ((name, Arg(0, EQ, 0)) for name in ("prlimit64", "sched_setaffinity"))
    yield "clone", Arg(0, MASKED_EQ, _NEW_NAMESPACES, 0)
    yield from (("fcntl", Arg(1, EQ, getattr(fcntl, name))) for name in _FCNTL)
    yield from (("ioctl", Arg(1, EQ, getattr(termios, name))) for name in _IOCTL)


def _restrict_calls() -> None:
    calls = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    actions = {seccomp.ALLOW: _ALLOWED, seccomp.ERRNO(0): _IGNORED, seccomp.ERRNO(errno.ENOSYS): _ABSENT}
    for action, names in actions.items():
        for name in names:
            if seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) >= 0:  # arm64 lacks the oldest
                calls.add_rule(action, name)
    for name, condition in _conditional_calls():
        calls.add_rule(seccomp.ALLOW, name, condition)
    calls.load()
