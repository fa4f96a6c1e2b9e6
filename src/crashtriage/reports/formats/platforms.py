"""Tells which system a report is from."""

import re

from crashtriage.model import Crash
from crashtriage.model.facts import Platform

# The value of `Crash.format`, and what shows it in a system's name or in a frame.
_SYSTEMS = {"android": r"Android", "windows": r"Windows", "apple": r"(?i)mac ?OS|iOS|iP(?:hone|ad) ?OS|(?:tv|watch)OS"}
_MODULES = {
    "android": r"^/(?:apex|system|vendor|data/app)/|\.(?:apk|oat|odex)\b|\blib(?:art|hwui|android\w{0,20})\.so",
    "windows": r"(?i)\.(?:dll|exe)$",
    "apple": r"\.dylib$|\.(?:framework|app)/|^[-+]\[\w",
    "runtime": r"\.so(?:\.|$)",
}
_EXCEPTIONS = {"windows": ("EXCEPTION_",), "apple": ("EXC_", "Fatal Exception: NS")}

BSD_MODULE = r"(?:^|/)(?:libthr\.so|libc\.so\.7|ld-elf\.so)"
_PLATFORMS_BY_FORMAT: dict[str, Platform] = {"android": "android", "apple": "apple", "windows": "windows"}
# What shows a platform in the path of a library or a script. The first that fits decides.
_PATHS: dict[Platform, str] = {
    "android": r"/data/app/|(?<!/lib)/system/lib|/apex/com\.android|\.apk\b|\blibandroid\w{0,20}\.so",
    "windows": r"(?im)\.(?:dll|exe|pyd)$|^[a-z]:\\",
    "apple": r"(?m)\.dylib$|darwin\.(?:so|bundle)$|^dyld$|^/(?:Users|System|Library|Applications|opt/homebrew)/"
    r"|\.framework/",
    "bsd": f"(?m){BSD_MODULE}",
    "linux": r"\.so\b|/(?:home|usr|root)/",
}
# The same in what the program and its shell printed.
_WORDS: dict[Platform, str] = {
    "android": r"/data/app/|(?<!/lib)/system/lib",
    "windows": r"\b(?:EXCEPTION|STATUS)_[A-Z]{3}|Windows fatal|DLL load|\b[A-Z]:\\\w|(?i:\b0xc0000[0-4]\w\w\b)",
    "apple": r"(?:fault|error|trap|instruction): \d\d?\b|\bEXC_[A-Z]{3}|[- ]darwin\d{0,2}\b|\.dylib\b|\bdyld\b"
    r"|(?<![:\w])/Users/|/opt/homebrew/|/AppleInternal/|[-+]\[[A-Z]\w+ \w",
}
_ANDROID_TAGS = ("AndroidRuntime", "art")
_RECENT_LINES = 20


def platform_of(crash: Crash) -> Platform:
    """Linux, unless something shows another. A native source file's path is the build machine's, so it is ignored."""
    if known := _PLATFORMS_BY_FORMAT.get(crash.format) or crash.facts.system:
        return known
    if crash.facts.platform != "linux":
        return crash.facts.platform  # A minidump states it.
    paths = {frame.path or frame.module for frame in crash.frames} | {frame.file for frame in crash.script_frames}
    if by_path := _first_shown(_PATHS, "\n".join(filter(None, paths))):
        return by_path
    lines = crash.statements + crash.log[-_RECENT_LINES:] + crash.log_after[:_RECENT_LINES]
    if any(line.tag in _ANDROID_TAGS for line in lines):
        return "android"
    return _first_shown(_WORDS, "\n".join(line.text for line in lines)) or "linux"


def _first_shown(patterns: dict[Platform, str], text: str) -> Platform | None:
    return next((platform for platform, pattern in patterns.items() if text and re.search(pattern, text)), None)


def platform_format(crash: Crash, system: str, default: str) -> str:
    """For a layout that serves all systems: the format of the system's own reports, or "runtime" if it has none.

    `system` is its name, if the report gives one.
    """
    for name, pattern in _SYSTEMS.items():
        if re.search(pattern, system):
            return name
    if "Linux" in system:
        return "runtime"
    for name, start in _EXCEPTIONS.items():
        if any(line.text.startswith(start) for line in crash.statements):
            return name
    texts = {text for frame in crash.frames for text in (frame.path, frame.function) if text}
    return next((name for name, pattern in _MODULES.items() if any(re.search(pattern, at) for at in texts)), default)
