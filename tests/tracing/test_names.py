"""Each case of fixtures/programs/pointers/ really crashed, in each build. What is expected is read off its source."""

import pytest
from crashed_builds import builds, crash_of

# The expression, its origin, and the function whose result it is.
NAMES = {
    "member": ("tensor->params", "member", None),
    "chain": ("node->parent->parent", "member", None),
    "nested": ("graph->arena.scratch", "member", None),
    "element": ("graph->tensors[index]", "member", None),
    "element_member": ("graph->slots[index].tensor", "member", None),
    "large_index": ("tensor->data", "member", None),
    "base_class": ("session->owned", "member", None),
    "this_member": ("this->graph_", "member", None),
    "other_unit": ("layer->weights", "member", None),
    "saved": ("params", "member", None),
    "function_pointer": ("hooks->on_done", "member", None),
    "zeroed_object": ("layer->__vptr", "member", None),
    "string": ("tensor->name", "member", None),
    "copy_destination": ("tensor->data", "member", None),
    "copy_source": ("name", "argument", None),
    "argument": ("node", "argument", None),
    "this_null": ("this", "argument", None),
    "virtual_call": ("layer", "argument", None),
    "on_stack": ("last", "argument", None),
    "handle": ("handle", "argument", None),
    "global": ("nn::shared_params", "global", None),
    "static_global": ("nn::cached_node", "global", None),
    "result": ("found", "call", "nn::FindNode"),
    "direct_result": ("nn::FindNode(...)", "call", "nn::FindNode"),
    "symbol": ("version", "call", "dlsym"),
    "virtual_result": ("layer->Output(...)", "call", "nn::Layer::Output"),
    "hook_result": ("table->open(...)", "call", "table->open"),
    "out_parameter": ("node", "local", None),
    "walk": ("node", "local", None),
}
IN_CONTAINERS = {
    "unique": ("model->params", "member", None),
    "shared": ("model.output", "member", None),
    "empty_vector": ("model->sizes.data()", "member", None),
    "vector_element": ("model->inputs[index]", "member", None),
    "vector_of_null": ("model", "argument", None),
    "string_from_null": ("tensor->name", "member", None),
    "captured": ("node", "member", None),
}
EACH_BUILD = pytest.mark.parametrize("build", builds("pointers"))


@pytest.mark.parametrize("build", builds("pointers") + builds("containers"))
def test_a_null_pointer_has_the_name_and_the_origin_that_the_source_gives_it(build):
    expected = NAMES if build.startswith("pointers") else IN_CONTAINERS
    crashes = {case: crash_of(build, case) for case in expected}
    pointers = {case: crash.pointer for case, crash in crashes.items()}
    assert {case: each and (each.expression, each.origin, each.callee) for case, each in pointers.items()} == expected
    assert {(crash.verdict.cause, crash.pointer.value) for crash in crashes.values()} == {("null-dereference", 0)}


def test_the_builds_cover_each_compiler_architecture_and_level():
    _, compilers, architectures, levels = map(
        set, zip(*(build.split("-") for build in builds("pointers")), strict=True)
    )
    assert (compilers, architectures, levels) == (
        {"gcc", "clang"},
        {"arm", "arm64", "x86_64"},
        {"O0", "O1", "O2", "O3"},
    )


@EACH_BUILD
def test_types(build):
    types = {
        case: crash_of(build, case).pointer.type
        for case in ("member", "argument", "passed_address", "function_pointer")
    }
    assert list(types.values()) == ["nn::Params *", "const nn::Node *", "const nn::Shape &", "int (*)(int)"]


@EACH_BUILD
@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("member", "`tensor->params` is null in nn::Prepare (pointers.cc:24), which reads its field `scale`."),
        ("result", "It is the unchecked result of nn::FindNode."),
        ("saved", "It is the value of `tensor->params`."),
        ("argument", "passed `nn::shared_node`, which is a global."),
        ("passed_null", "The caller, passed_null (pointers.cc:85), passed null."),
        ("passed_result", "passed the unchecked result of nn::FindNode."),
        ("on_stack", "passed the unchecked result of nn::FindNode."),
        ("passed_member", "The caller, nn::Forward (pointers.cc:27), passed `start`. Its caller, passed_member"),
        ("passed_address", "passed the address of `params->shape`; the null is `params`"),
        ("virtual_call", "which reads its vtable, as a virtual call does."),
        (
            "zeroed_object",
            "The vtable pointer of `*layer` is null in nn::Measure (pointers.cc:34), which calls nn::Layer::Width.",
        ),
        ("function_pointer", "`hooks->on_done` is null in nn::Notify (pointers.cc:35), which calls it."),
        ("string", "which passes it to strlen."),
        ("copy_source", "which passes it to memcpy as the source."),
        ("copy_destination", "which passes it to memcpy as the destination."),
        ("wild", "The pointer is `tensor->params` (0x70000000), and nn::Prepare reads its field `scale`."),
        ("overrun", "reads `tensor->data[row]`"),
    ],
)
def test_the_summary(build, case, said):
    assert said in crash_of(build, case).verdict.summary


@EACH_BUILD
def test_the_step_is_about_where_the_value_came_from(build):
    assert crash_of(build, "passed_result").verdict.next_steps == [
        "Check the result of nn::FindNode in passed_result (pointers.cc:86), and find why it is null."
    ]


@EACH_BUILD
def test_inlined_code_is_named_in_a_function_that_has_that_name(build):
    pointer = crash_of(build, "inlined").pointer
    function = pointer.place.function.partition("(")[0].removeprefix("nn::")
    assert (pointer.expression, function) in {("quantization", "ZeroPoint"), ("tensor->params", "Inlining")}
    assert "tensor->params" in (pointer.expression, pointer.source)


@EACH_BUILD
def test_where_paths_disagree_only_the_path_that_was_taken_may_be_named(build):
    """A compiler that copies the end of the function into each branch leaves one path to the pc."""
    pointer = crash_of(build, "two_paths").pointer
    assert pointer.expression == "chosen"
    assert (pointer.origin, pointer.source) in {("local", None), ("member", "graph->arena.scratch")}
    assert pointer.origin == "local" or not build.endswith("O0")


@EACH_BUILD
def test_a_wild_index_is_not_blamed_on_null(build):
    crash = crash_of(build, "overrun")
    assert (crash.verdict.cause, crash.pointer.expression, crash.pointer.index) == (
        "invalid-access",
        "tensor->data",
        "row",
    )
    assert crash.pointer.index_value in (None, 0x8000000)
    assert crash.pointer.index_value or not build.endswith("O2")


@EACH_BUILD
def test_an_index_far_out_of_a_global_names_the_global(build):
    pointer = crash_of(build, "wild_index").pointer
    assert (pointer.expression, pointer.type, pointer.origin) == ("nn::counts", "int [8]", "global")


@EACH_BUILD
def test_a_failed_allocation_that_is_handed_to_memset_is_out_of_memory(build):
    crash = crash_of(build, "filled_allocation")
    assert (crash.verdict.cause, crash.pointer.expression, crash.pointer.callee) == ("out-of-memory", "block", "malloc")
