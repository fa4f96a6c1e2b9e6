"""The values that a function's variables have at an instruction."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crashtriage.binaries.source import Base, Declared, Function, Piece, Stay, Type
from crashtriage.isa.flow.stack import Slot
from crashtriage.isa.flow.tracer import Step, Tracer
from crashtriage.isa.flow.values import IMAGE, STACK, Incoming, Place, Value, value_of
from crashtriage.tracing.members import Wanted, part_at
from crashtriage.tracing.names import Name, Scope, Standing


class Binding(NamedTuple):
    """A variable, or a member of one, with its value; or, for a name whose role is "storage", with its address."""

    name: Name
    value: Value
    # The register or the slot that it is in. None if its value is only computed from such.
    place: Place | None = None
    is_parameter: bool = False


class Variables:
    """As seen from the instruction `origin`, whose scopes decide which names are the best."""

    def __init__(self, function: Function, tracer: Tracer, origin: int) -> None:
        self._function = function
        self._tracer = tracer
        self._origin = origin
        self._word = tracer.graph.image.word_size
        self._visible = function.variables_at(origin)
        self._bindings: dict[int, list[Binding]] = {}
        tracer.declare_objects(list(self._objects()))

    def at(self, site: int) -> list[Binding]:
        """Those of the origin's scopes first, in the order of their declarations."""
        if site not in self._bindings:
            visible = {declared.variable for declared in self._visible}
            scoped = [(each, self._origin) for each in self._visible]
            scoped += [(each, site) for each in self._function.variables_at(site) if each.variable not in visible]
            points = {point: rank for rank, point in enumerate(self._tracer.graph.dominators(site))}
            ordered = sorted(points)
            bindings = self._bindings.setdefault(site, [])
            for declared, scope_site in scoped:
                stay, point = _latest_stay(declared.variable.stays, points, ordered)
                if stay:
                    bindings += self._bound(declared, Scope(scope_site, declared.depth), stay, point)
        return self._bindings[site]

    def along(self, trail: Sequence[Step]) -> Iterator[Binding]:
        """The members of objects on the stack that a value was read from."""
        for slot, site in trail:
            if isinstance(slot, Slot) and (holder := self._object_below(slot, site)):
                offset, kind = slot.offset - holder.value.constant, holder.name.type
                is_inside = kind is not None and offset < (kind.size or 0)
                if is_inside and (name := part_at(holder.name, Wanted(offset, size=slot.size))):
                    yield Binding(name, self._tracer.held(slot, site), slot, holder.is_parameter)

    def _object_below(self, slot: Slot, site: int) -> Binding | None:
        """The only one that can hold the slot. Of two that share their place, the inner is the one that is alive."""
        objects = [each for each in self.at(site) if each.name.role == "storage" and each.value.only_part == STACK]
        below = [each for each in reversed(objects) if each.value.constant <= slot.offset]
        return max(below, key=lambda each: each.value.constant, default=None)

    def _objects(self) -> Iterator[Slot]:
        for variable, _ in self._visible:
            for pieces in (stay.pieces() for stay in variable.stays if stay.code is None):
                address = self._sum(pieces[0], self._origin) if len(pieces) == 1 else None
                kind = variable.type
                if address and address.only_part == STACK and kind and kind.is_at_hand and kind.size:
                    yield Slot(address.constant, kind.size if pieces[0].reads == 1 else self._word)

    def _bound(self, declared: Declared, scope: Scope, stay: Stay, point: int) -> Iterator[Binding]:
        variable = declared.variable
        if not variable.name or not (kind := variable.type):
            return
        whole = Name(
            variable.name, kind, scope, _standing(variable.name, kind, declared.depth, scope.site == self._origin)
        )
        storage, is_parameter = whole._replace(role="storage"), variable.is_parameter and not declared.depth
        is_scalar = kind.kind in ("pointer", "reference", "scalar")
        for piece in stay.pieces():
            if (total := self._sum(piece, point)) is None:
                continue
            size = piece.size or (kind.size if is_scalar else None) or self._word
            # gcc also says that a scalar is, for a while, in the memory that it was copied from.
            has_storage = not piece.size and (stay.code is None or not is_scalar)
            reads = piece.reads
            place: Place | None = self._register(piece.terms[0][0]) if _is_register(piece) else None
            while reads and total.only_part == STACK and (reads > 1 or is_scalar or piece.size):
                if reads == 1 and has_storage:
                    yield Binding(storage, total, None, is_parameter)
                place = Slot(total.constant, size if reads == 1 else self._word)
                reads, total = reads - 1, self._tracer.held(place, point)
            if reads == 1 and has_storage:
                yield Binding(storage, total, place, is_parameter)
            elif not reads and (name := whole if is_scalar else part_at(storage, Wanted(piece.offset, size=size))):
                yield Binding(name, total, place, is_parameter)

    def _sum(self, piece: Piece, point: int) -> Value | None:
        total = Value(constant=piece.constant)
        for base, factor in piece.terms:
            if (value := self._base(base, point)) is None:
                return None
            total = total.plus(value, factor)
        return total

    def _base(self, base: Base, point: int) -> Value | None:
        if base.kind == "image":
            return value_of(IMAGE)
        if base.kind == "frame":
            if self._function.frame_register is None:
                return value_of(STACK, self._tracer.convention.call_bytes)
            base = Base("register", self._function.frame_register)
        if not (register := self._register(base)):
            return None
        return value_of(Incoming(register)) if base.kind == "entry" else self._tracer.held(register, point)

    def _register(self, base: Base) -> str | None:
        names = self._tracer.convention.by_dwarf_number
        return names[base.number] if base.number < len(names) else None


def _latest_stay(stays: Sequence[Stay], points: dict[int, int], ordered: list[int]) -> tuple[Stay | None, int]:
    """A location often ends just before the last use. The latest that is known at any of the points still holds."""
    best, best_rank, best_point = None, -1, 0
    for stay in stays:
        code = stay.code
        covered = (
            ordered if code is None else ordered[bisect_left(ordered, code.start) : bisect_left(ordered, code.stop)]
        )
        if covered and points[point := max(covered, key=points.__getitem__)] >= best_rank:
            best, best_rank, best_point = stay, points[point], point
    return best, best_point


def _is_register(piece: Piece) -> bool:
    return len(piece.terms) == 1 and piece.terms[0][0].kind == "register" and not piece.constant


def _standing(name: str, kind: Type, depth: int, is_in_scope: bool) -> Standing:
    is_private_class = name == "this" and kind.target is not None and (kind.target.name or "").startswith("_")
    if is_private_class or (name.startswith("__") and name != "__closure"):
        return Standing.LIBRARY
    if not is_in_scope:
        return Standing.ELSEWHERE
    return Standing.INLINED_THIS if name == "this" and depth else Standing.VARIABLE
