"""Which argument of a call was the bad one, where the fault is inside the C or C++ library."""

import re

from crashtriage.isa.assignments import just
from crashtriage.isa.flow.values import locates_variable
from crashtriage.model import Crash, Pointer
from crashtriage.model.pointers import Given
from crashtriage.names import bare_name
from crashtriage.tracing.origins import Routine, Traced

_COPY = {0: "destination", 1: "source"}
# By each function, the arguments that it follows. One that is only stored, or may be null, is not among them.
_FOLLOWED = {
    name: arguments
    for names, arguments in {
        "memcpy memmove mempcpy strcpy stpcpy strncpy strlcpy strcat strncat strlcat wcscpy wmemcpy": _COPY,
        "memset memclr bzero explicit_bzero wmemset": {0: "destination"},
        "memcmp bcmp strcmp strncmp strcasecmp strncasecmp strstr strcoll strspn strcspn strpbrk wcscmp": {
            0: "first argument", 1: "second argument",
        },
        "strlen strnlen wcslen strchr strrchr strchrnul strdup strndup puts atoi atol atof strtol strtoul strtoll "
        "strtoull strtod strtof": {0: "string"},
        "memchr memrchr": {0: "buffer"},
        "fclose fseek ftell fileno feof ferror fgetc getc rewind fprintf vfprintf fscanf": {0: "stream"},
        "fread fwrite": {0: "buffer", 3: "stream"},
        "fgets": {0: "buffer", 2: "stream"},
        "fputs": {0: "string", 1: "stream"},
        "pthread_mutex_lock pthread_mutex_unlock pthread_mutex_trylock pthread_mutex_destroy pthread_rwlock_rdlock "
        "pthread_rwlock_wrlock pthread_rwlock_unlock": {0: "lock"},
    }.items()
    for name in names.split()
}  # fmt: skip
_decorated = re.compile(r"(?:__aeabi_|__asan_|__)?(?P<name>\w+?)(?:_chk|[48])?")
_takes_c_string = re.compile(
    r"std::(?:\w+::)?(?:basic_)?string\b.*\(char const\*(?:, std::\S*allocator<char> const&)?\).*"
)
_NULL_PAGE = 4096
# These functions round an address down to read a whole vector, and read some way ahead of their registers.
_REACH = range(-64, 256)


def bad_argument(crash: Crash, routine: Routine) -> Traced | None:
    """For a call of memcpy, strlen or the like. None unless one argument is singled out."""
    function = _function_called(routine)
    followed = _FOLLOWED.get(function or "", {})
    if not followed and _is_null_in_strlen(crash) and (method := _string_method(routine)):
        function, followed = method, {1: "string"}
    registers = routine.tracer.convention.arguments
    address = None if crash.signal.code == "SI_KERNEL" else crash.signal.fault_address
    suspects = list(followed)
    if len(suspects) > 1 and address is not None and address < _NULL_PAGE:
        suspects = [each for each in suspects if not _is_never_null(routine, registers[each])]
    # strcat reads its destination too, to find the end.
    if len(suspects) > 1 and followed is _COPY and crash.access and "cat" not in (function or ""):
        suspects = [0 if crash.access.kind == "write" else 1]
    held = {each: _near_fault(crash, registers[each], address) for each in suspects}
    if len(suspects) > 1:
        suspects = [each for each in suspects if held[each] is not None]
    if not function or len(suspects) != 1:
        return None
    (number,) = suspects
    if traced := routine.trace(just(registers[number]), is_argument=True):
        traced.pointer.given = Given(function, followed[number])
        traced.pointer.value = _value(traced, address, held[number])
    return traced


def object_of_call(crash: Crash, routine: Routine) -> Traced | None:
    """For a fault somewhere under a method of the standard library. The object need not be what is wrong."""
    function = bare_name(routine.called_name)
    if not function.startswith("std::") or function.count("::") < 2:
        return None
    traced = routine.trace(just(routine.tracer.convention.arguments[0]), is_argument=True)
    target = traced and traced.reading and traced.reading.target
    if not traced or not target or not target.container:
        return None
    pointer, offset, address = traced.pointer, traced.rest.constant, crash.signal.fault_address
    # A fault at the member's own offset shows that what holds the member is null.
    is_at_member = address is not None and 0 < offset <= address < min(offset + 64, _NULL_PAGE)
    if is_at_member and not traced.rest.terms and not traced.is_in_variable:
        pointer.value, pointer.given = 0, Given(function, "object")
        return traced
    container = Pointer(target.container, place=pointer.place, role="inside", given=Given(function, "object"))
    return traced._replace(pointer=container)


def given_to(routine: Routine, inner: Pointer) -> Given | None:
    """For a pointer that the library's own frames have handed on to where it was followed."""
    return Given(bare_name(routine.called_name), "") if routine.called_name else inner.given


def _function_called(routine: Routine) -> str | None:
    """`memcpy`, also for `__memcpy_chk` and `__aeabi_memcpy4`."""
    found = _decorated.fullmatch(routine.called_name)
    return found["name"] if found else None


def _string_method(routine: Routine) -> str | None:
    """A method of std::string that takes a C string measures that before it does anything else."""
    signature = routine.called_name
    found = _takes_c_string.fullmatch(signature)
    return f"std::string::{bare_name(signature).rpartition('::')[2].replace('basic_', '')}" if found else None


def _is_null_in_strlen(crash: Crash) -> bool:
    """A C library with no symbols does not name the function."""
    top = crash.faulting_frame
    is_strlen = top is not None and ("strlen" in top.function if top.function else "libc." in (top.module or ""))
    return is_strlen and (crash.signal.fault_address or 0) < _NULL_PAGE


def _is_never_null(routine: Routine, register: str) -> bool:
    return any(map(locates_variable, routine.tracer.held(register, routine.site).addends))


def _near_fault(crash: Crash, register: str, address: int | None) -> int | None:
    """What the argument's register holds now, if that is close to the address that faulted."""
    value = crash.registers.get(register)
    if value is None or address is None:
        return None
    return value if crash.untagged(address) - crash.untagged(value) in _REACH else None


def _value(traced: Traced, address: int | None, held: int | None) -> int | None:
    """The function has moved its registers on since it was called, so only a null is told."""
    if address is None or address >= _NULL_PAGE or traced.rest.terms or traced.is_in_variable:
        return None
    offset = traced.rest.constant
    return 0 if offset in (address, held) or address - offset in _REACH else None
