"""The register of formats. A format is one file in this folder and one entry in FORMATS."""

from functools import cache
from importlib import import_module
from typing import NamedTuple

from crashtriage.reports.reader import Reader


class Format(NamedTuple):
    """A reader, named as `module.Class` so that it is loaded only when a log needs it.

    Each line that can begin a report holds one of `markers`, which must be rare in ordinary logs. `starts` is a pattern
    for how the format's lines begin: whatever stands before it on a line is taken for a prefix.
    """

    name: str
    markers: tuple[str, ...]
    starts: str = ""

    def reader(self) -> type[Reader]:
        return _load(self.name)


# Where two formats can begin with one line, the earlier takes it.
FORMATS = (
    Format(
        "android.AndroidReader",
        ("*** *** ***", "Build fingerprint:", "Fatal signal", ", tid: ", "(SIG", "Abort message", " pc 0", "0 pc ",
         "#00 0x", "0  pc ", "Crashed: ", "----- pid ", "sysTid=", "By Bugly"),
        r"\*\*\* \*\*\* \*\*\*|--- --- --- ---|Build fingerprint:|Fatal signal \d|pid: \d{1,8}, p?[tp]id: "
        r"|signal \d{1,2} \(SIG|Abort message:|ABI: '|Revision: '|backtrace:$|Crashed: Thread|----- pid \d"
        r"|#\d{1,6} {1,8}pc(?![a-z])|(?:[xr]\d\d?|[er][a-z]{2}|ip|lr|sp)"
        r" {1,3}[0-9a-f]{8,16} {1,3}\w{2,3} {1,3}[0-9a-f]{8}(?!.{0,9} error)"
        r"|(?:-{3}>)?[0-9a-f]{8}'[0-9a-f]{8}-|memory near \w|code around \w",
    ),
    Format(
        "android_memory.AndroidMemoryReader",
        ("Kill '", "Killing '", "pthread_create", "Could not allocate JNI", "mmap failed", "nonymous mmap"),
    ),
    Format(
        "sanitizer.SanitizerReader",
        ("Sanitizer", "runtime error: ", "libFuzzer", "Uninitialized ", " leak of ", "#0 0x", "#1 0x", " of size "),
        r"==(?:[\w.-]{1,64}==)?\d{1,8}(?::\d{1,8})?==|(?:ERROR|WARNING|SUMMARY): \w{1,24}Sanitizer"
        r"|#\d{1,6} {1,4}0x[0-9a-f]{1,16}\b|(?:READ|WRITE) of size \d",
    ),
    Format(
        "llvm.LlvmReader",
        ("Stack dump", "PLEASE submit a bug", "LLVM ERROR:", "PrintStackTrace"),
        r"Stack dump:|PLEASE submit a bug|LLVM ERROR:",
    ),
    Format(
        "valgrind.ValgrindReader",
        ("== Conditional ", "== Use of un", "== Syscall p", "== Process term", "== Mismatched ", "== Jump to ",
         "== Source and", "ly lost", "unhandled instruction", "== Possible data", "== Stack", "Invalid read",
         "Invalid write", "Invalid free()"),
    ),
    Format(
        "lldb.LldbReader",
        ("stop reason", "frame #"),
        r"thread #\d{1,5}[,:]|frame #\d{1,6}: |\(lldb\)",
    ),
    Format(
        "hotspot.HotspotReader",
        ("the Java Runtime", ") at pc=", "Problematic frame"),
        r"# A fatal error has|# {1,3}SIG[A-Z]{3,4} \(0x|# Problematic frame|# (?:JRE version|Java VM):",
    ),
    Format(
        "kernel.KernelReader",
        ("segfault at", "] trap ", "general protection", "oom-kill", "ut of memory", "Killed", "]: unhandled ",
         "undefined instruction: pc"),
        r"Code: [0-9a-f<]{2}",
    ),
    Format(
        "coredump.CoredumpReader",
        ("dumped core", "terminated abnormally", "Stack trace of thread", "Signal: ", " + 0x"),
        r"Stack trace of thread \d",
    ),
    Format(
        "glog.GlogReader",
        ("*** Aborted at", "*** SIG", "Check fail", "PC: @", "@     0x", "@ 0x"),
        r"\*\*\* (?:Aborted at|SIG|Check failure)|PC: @|@ {1,20}0x[0-9a-f]",
    ),
    Format(
        "go.GoReader",
        ("llegal instruction", " sigcode=", "signal SIG"),
        r"PC=0x[0-9a-f]{1,16} m=",
    ),
    Format(
        "backtrace.BacktraceReader",
        (")[0x", ") [0x", ".so!", ".dll!", "Backtrace for this error", " in ??", ".so  ", ".dylib ",
         "eceived signal", "Caught signal "),
    ),
    Format(
        "gdb.GdbReader",
        (" SIG", "(signal SIG", "terminated with signal", "#0  ", "#1  ", "() from ", " in ??", " 0x0000", "@entry=",
         "<optimized out>", "Core was generated", "Starting program:", "Breakpoint ", "eceived signal", "(LWP "),
        r"\(gdb\)|Program (?:received|terminated with) signal|Thread \d{1,5} (?:\"|\((?:Thread|LWP|process))"
        r"|Core was generated|Starting program:|# ?\d{1,6} {1,3}(?:0x[0-9a-f]{4}|[\w:~<?][^ ]{0,200} \(|<signal)"
        r"|(?:=>|->) {1,3}0x[0-9a-f]{4}",
    ),
    Format(
        "messages.MessageReader",
        ("terminate called", "terminating ", "ssertion", "free(): ", "malloc(): ", "alloc(): ", "double free",
         "corrupted ", "munmap_chunk", "_consolidate", "***: ", "*** Error in", "*** glibc", "panicked at",
         "memory allocation of", "pure virtual method", "Check fail", "egmentation fault", "Illegal instruction",
         "illegal hardware", "us error", "Abort", "Killed", "oating point exception", "Trace/",
         "Bad system call", "uncaught target signal", "Fatal Python error", "while loading shared",
         "symbol lookup error", "memory exhausted", "ut of memory", "has overflowed its stack", "malloc: ***",
         "FORTIFY: ", "Scudo ERROR", "JNI DETECTED ERROR", "JNI ERROR (app", "CANNOT LINK", "(signal: ",
         "' not found (required", "by signal SIG", "OOMKilled", "UNREACHABLE exec"),
        r"terminate called |terminating (?:with|due to) uncaught|what\(\): "
        # Not where they go on from a sentence.
        r"|(?<![a-z,] )(?<!['\"`])(?:(?:free|malloc|realloc|munmap_chunk)\(\): [a-z]|double free or corruption \("
        r"|corrupted (?:size vs|double-linked)|\*\*\* [a-z ]{9,24} detected \*\*\*|thread '[^']{1,80}' panicked at"
        r"|(?:Aborted|Bus error|Segmentation fault|Illegal instruction) \(core dumped\)$)",
    ),
)  # fmt: skip

LINE_START = "|".join(entry.starts for entry in FORMATS if entry.starts)


@cache
def _load(name: str) -> type[Reader]:
    module, _, reader = name.partition(".")
    loaded: type[Reader] = getattr(import_module(f"{__name__}.{module}"), reader)
    return loaded
