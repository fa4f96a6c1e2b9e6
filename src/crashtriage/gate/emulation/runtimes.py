"""Enough of Python and of JNI for a module's init to believe that all its calls succeed."""

import re

from crashtriage.gate.emulation.machine import Machine
from crashtriage.gate.emulation.stubs import Stub, Stubs

# These return a status, for which 0 is success; or an error, of which there is none. The others return an object.
_python_returns_zero = re.compile(
    r"Err_(?!New)|_Ready$|_(?:Set|Add(?!Module)|Del|Append|Insert|Update|Merge|Is|Has|Check|Contains|Size|Length|Exec|Clear)"
    r"|_As(?:Long|Ssize|Unsigned|Double)|_Compare|Bool$|_Hash$|Dict_GetItem|_Lookup|_Next$|_GetID$|GILState_(?!GetThis)"
    r"|tss_(?!alloc)|_key_value|_Enter|Capsule_Import"
)
_OBJECT_BYTES = 1024
_IMMORTAL = 1 << 29
# In words, where a type has tp_call, tp_getattro, tp_alloc and tp_new, which Cython calls directly.
_TYPE_SLOTS = (16, 18, 38, 39)
# By their places in JNI's tables: the functions that hand out the JNIEnv, and those of it that return 0 on success.
_GIVE_ENVIRONMENT, _VM_FUNCTIONS = (4, 6, 7), 8
_JNI_RETURNS_ZERO, _JNI_FUNCTIONS = (15, 19, 26, 215, 217, 218, 219, 228), 240


class Runtimes:
    """`python_version` is what the module was built for, as far as its name says."""

    def __init__(self, machine: Machine, stubs: Stubs) -> None:
        self._machine = machine
        self.python_version = b"3.11"
        self._type = machine.allocate(_OBJECT_BYTES)
        machine.write_words(self._type, _IMMORTAL, self._type)
        self.module, self._empty_module = self.new_object(), self.new_object()
        stubs.add_family(self._python)
        stubs.add({"<object>": self.new_object, "<environment>": self._give_environment})
        zero, new, give = map(stubs.address_of, ("", "<object>", "<environment>"))
        for slot in _TYPE_SLOTS:
            machine.write_words(self._type + slot * machine.word, new)
        functions = (zero if index in _JNI_RETURNS_ZERO else new for index in range(_JNI_FUNCTIONS))
        self._environment = machine.new_words(machine.new_words(*functions))
        functions = (give if index in _GIVE_ENVIRONMENT else zero for index in range(_VM_FUNCTIONS))
        self.java_vm = machine.new_words(machine.new_words(*functions))

    def new_object(self) -> int:
        """It has a count of references that never runs out, and a type whose slots make more."""
        self._machine.write_words(address := self._machine.allocate(_OBJECT_BYTES), _IMMORTAL, self._type)
        return address

    def _python(self, name: str) -> Stub | None:
        if name == "Py_GetVersion":
            return lambda: self._machine.new(self.python_version + b".0")
        if name in ("Py_IsInitialized", "PyThread_create_key", "PyErr_ExceptionMatches"):
            return lambda: 1
        # Cython looks for its shared types in a module that it adds, and makes them only if they are not there.
        if name == "PyImport_AddModule":
            return lambda: self._empty_module
        if name == "PyObject_GetAttrString":
            return lambda: 0 if self._machine.argument(0) == self._empty_module else self.new_object()
        if name == "PyModule_NewObject":
            # An init may insist on the module that it has made itself.
            return lambda: self.module
        if name.startswith(("PyMem_", "PyObject_Malloc")):
            return lambda: self._machine.allocate(self._machine.argument(0) * ("Calloc" not in name) + _OBJECT_BYTES)
        return self.new_object if name.startswith(("Py", "_Py")) and not _python_returns_zero.search(name) else None

    def _give_environment(self) -> int:
        self._machine.write_words(self._machine.argument(1), self._environment)
        return 0
