"""Following a register through code written here, for the paths that a compiler cannot be made to produce."""

import pytest

from crashtriage.binaries.image import Image, Symbol
from crashtriage.isa.assignments import just
from crashtriage.tracing.origins import Routine

START = 0x1000


class Code(Image):
    """One function with a symbol and no debug information. The bytes are llvm-mc's."""

    def __init__(self, arch, code, is_thumb=False):
        super().__init__("libcode.so", arch, 4 if arch == "arm" else 8, None)
        self.has_code, self.code = True, bytes.fromhex(code)
        self.function = Symbol("function", START, len(self.code), is_thumb)

    def locate(self, address):
        return [], "stripped"

    def symbol_at(self, address):
        return self.function if address in self.code_ranges()[0] else None

    def symbols(self):
        return [self.function]

    def code_ranges(self):
        return [range(START, START + len(self.code))]

    def read(self, address, size):
        return self.code[address - START :][:size] if address >= START else b""


def pointer_at_end(image, register):
    """What the register holds at the last instruction."""
    traced = Routine.at(image, START + len(image.code) - 1).trace(just(register))
    return traced and traced.pointer


@pytest.mark.parametrize(
    ("mode", "code", "register", "origin", "argument"),
    [
        # cbz x2, 1f; mov x8, x1; b 2f; 1: mov x9, x1; mov x8, x9; 2: ldr w0, [x8]
        pytest.param(
            "arm64", "620000b4e80301aa03000014e90301aae80309aa000140b9", "x8", "argument", 2, id="paths-agree"
        ),
        # mov x8, x0; cbz x2, 1f; mov x8, x1; 1: ldr w0, [x8]
        pytest.param("arm64", "e80300aa420000b4e80301aa000140b9", "x8", None, None, id="paths-disagree"),
        # cmp x2, #0; csel x8, x0, x1, eq; ldr w0, [x8]
        pytest.param("arm64", "5f0000f10800819a000140b9", "x8", None, None, id="selected"),
        # test edx, edx; cmovne rdi, rsi; mov eax, [rdi]
        pytest.param("x86_64", "85d2480f45fe8b07", "rdi", None, None, id="conditional-move"),
        # 1: cbz x2, 2f; ldr x0, [x0]; b 1b; 2: ldr w0, [x0]
        pytest.param("arm64", "620000b4000040f9feffff17000040b9", "x0", None, None, id="changed-later-in-a-loop"),
        # sub sp, sp, #16; 1: str x1, [sp]; mov x1, #0; ldr x1, [sp]; cbnz x2, 1b; ldr w0, [x1]
        pytest.param(
            "arm64", "ff4300d1e10300f9010080d2e10340f9a2ffffb5200040b9", "x1", "argument", 2, id="spilled-in-a-loop"
        ),
        # stp x2, x3, [sp, #-16]!; blr x4; ldp x8, x9, [sp], #16; ldr w0, [x9]
        pytest.param("arm64", "e20fbfa980003fd6e827c1a8200140b9", "x9", "argument", 4, id="pair-of-spills"),
        # push rsi; push rdi; mov rax, [rsp+8]; mov eax, [rax]
        pytest.param("x86_64", "5657488b4424088b00", "rax", "argument", 2, id="pushed-in-between"),
        # sub sp, sp, #16; str x1, [sp]; mov x0, sp; blr x4; ldr x8, [sp]; ldr w0, [x8]
        pytest.param(
            "arm64", "ff4300d1e10300f9e003009180003fd6e80340f9000140b9", "x8", None, None, id="slot-given-to-a-callee"
        ),
        # mov [rsp-8], rsi; mov dword ptr [rsp-4], 0; mov rax, [rsp-8]; mov eax, [rax]
        pytest.param(
            "x86_64", "48897424f8c74424fc00000000488b4424f88b00", "rax", None, None, id="slot-half-overwritten"
        ),
        # blr x4; ldr w0, [x2]
        pytest.param("arm64", "80003fd6400040b9", "x2", None, None, id="spoilt-by-a-call"),
        # div rcx; mov eax, [rdx]
        pytest.param("x86_64", "48f7f18b02", "rdx", None, None, id="implied-result"),
        # swp x0, x1, [x2]; ldr w0, [x1]
        pytest.param("arm64", "418020f8200040b9", "x1", None, None, id="atomic-result"),
        # cmp r2, #0; moveq r0, r1; ldr r0, [r0]
        pytest.param("arm", "000052e30100a001000090e5", "r0", None, None, id="other-condition"),
        # cmp r2, #0; moveq r0, r1; ldreq r0, [r0]
        pytest.param("arm", "000052e30100a00100009005", "r0", "argument", 2, id="same-condition"),
        # cmp r2, #0; ite eq; moveq r0, r1; ldrne r0, [r0]
        pytest.param("thumb", "002a0cbf08460068", "r0", None, None, id="opposite-condition"),
        # mov r3, r1; tbb [pc, r2]; .byte 1, 2; bx lr; ldr r0, [r3]
        pytest.param("thumb", "0b46dfe802f0010270471868", "r3", "argument", 2, id="case-of-a-switch"),
    ],
)
def test_an_origin_is_given_only_if_every_path_has_it(mode, code, register, origin, argument):
    pointer = pointer_at_end(Code(mode.replace("thumb", "arm"), code, mode == "thumb"), register)
    assert ((pointer.origin, pointer.argument) if pointer else (None, None)) == (origin, argument)


@pytest.mark.parametrize(
    ("code", "is_unchecked"),
    [
        # call rbx; mov rdx, rax; mov ecx, [rdx]
        ("ffd34889c28b0a", True),
        # call rbx; mov rdx, rax; test rax, rax; jne 1f; nop; 1: mov ecx, [rdx]
        ("ffd34889c24885c07501908b0a", False),
    ],
)
def test_a_result_is_called_unchecked_only_if_nothing_tests_it(code, is_unchecked):
    pointer = pointer_at_end(Code("x86_64", code), "rdx")
    assert (pointer.origin, pointer.is_unchecked) == ("call", is_unchecked)


@pytest.mark.parametrize(("register", "origin"), [("x19", None), ("x20", "argument")])
def test_a_piece_that_was_outlined_may_overwrite_a_saved_register(register, origin):
    # mov x19, x0; mov x20, x1; bl 1f; ldr w0, [x19]; and after the function, 1: mov x19, x2; ret
    image = Code("arm64", "f30300aaf40301aa02000094600240b9f30302aac0035fd6")
    image.function = image.function._replace(size=16)
    traced = Routine.at(image, START + 12).trace(just(register))
    assert (traced and traced.pointer.origin) == origin
