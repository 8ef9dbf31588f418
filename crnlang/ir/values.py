"""A network's values: how they are set and checked, and what networks that differ only in them share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, Diagnostic, Span
from crnlang.ir.columns import Bools, Column, varies
from crnlang.ir.events import Events
from crnlang.ir.expr import Call, Expr, Kind, Number, Ref
from crnlang.ir.family import Family, IndexSet, show_number
from crnlang.ir.labels import Reached, by_member, is_labelled
from crnlang.ir.readers import Readers

if TYPE_CHECKING:
    from crnlang.ir.network import Block, Network

T = TypeVar("T")

_MOST_KEPT = 16
_FEW = 30  # values, which Python checks sooner than NumPy does
_STRUCTURAL = ("structure", "event_targets", "changing_params")  # cached properties that no value has a part in
_fields_of, _DEFINITION = attrgetter(*Family.__match_args__), Family.__match_args__.index("definition")


@dataclass(frozen=True, eq=False, slots=True)
class Start:
    """Start values for some species. A later start overrides an earlier one."""

    slots: Column
    value: Expr
    span: Span | None = None


class Structure:
    """A store for what depends on a network's structure alone, such as its lowered program."""

    def __init__(self) -> None:
        self.names: dict[Kind, Column] = {}
        self._kept: dict[object, Any] = {}
        self._readers: Readers | None = None

    def readers(self, network: Network) -> Readers:
        """They are found before the first value is set, since setting a param drops its formula."""
        self._readers = self._readers or Readers(network)
        return self._readers

    def get(self, key: object, make: Callable[[], T]) -> T:
        """Two threads may both make it, which does no harm."""
        try:
            return self._kept[key]
        except KeyError:
            made = make()
            self._kept = dict([*self._kept.copy().items(), (key, made)][-_MOST_KEPT:])
            return made

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Structure, ()


@dataclass(frozen=True, eq=False)
class Derivation:
    """A transform may work values into its result, so it is applied again when they change."""

    source: Network
    transform: Callable[[Network], Network]
    own_values: Mapping[str, Any] = field(default_factory=dict)  # for the names that the transform added


def derived(result: Network, source: Network, transform: Callable[[Network], Network]) -> Network:
    """Marks a new network as `transform(source)`."""
    vars(result)["derivation"] = Derivation(source, transform)
    return result


def with_values(network: Network, values: Mapping[str, Any]) -> Network:
    if network.derivation is None:
        return _with_own_values(network, values)
    source, transform = network.derivation.source, network.derivation.transform
    inherited = {name: value for name, value in values.items() if source.declaration_set_by(name) in source.families}
    # A state that the transform's own species have reached belongs with the others as they are, not transformed anew.
    given = {**network.derivation.own_values, **values}
    if any(isinstance(value, Reached) and name not in source.families for name, value in given.items()):
        kinds = {name: source.families[source.declaration_set_by(name)].kind for name in inherited}
        inherited = {name: value for name, value in inherited.items() if kinds[name] is not Kind.SPECIES}
    own = {**network.derivation.own_values, **{name: value for name, value in values.items() if name not in inherited}}
    if inherited:
        source = source.with_values(inherited)
        network = transform(source)
    result = _with_own_values(network, own)
    vars(result)["derivation"] = Derivation(source, transform, own)
    return result


def _with_own_values(network: Network, values: Mapping[str, Any]) -> Network:
    """Only what reads a changed value is worked out and checked again, since a scan does this for every point."""
    params: dict[str, Family] = {}
    starts: list[Start] = []
    # Whole families come first, so that they do not undo what is given for a member.
    for name in sorted(values, key=network.families.__contains__, reverse=True):
        family, slots, given = _given(network, name, values[name])
        if family.kind is Kind.SPECIES:
            starts.append(Start(slots, Number(given)))
        else:
            family = params.get(family.name, family)
            definition = overridden(family.definition, family.index_set, slots - family.offset, given)
            params[family.name] = _redefined(family, definition)

    readers = network.structure.readers(network)
    affected = readers.of(params)
    changed = object.__new__(type(network))  # as `replace` would make it, in a fifth of the time
    state, old = vars(changed), vars(network)
    state.update(zip(network.__match_args__, map(old.__getitem__, network.__match_args__)))
    state["families"], state["starts"] = {**network.families, **params}, (*network.starts, *starts)
    # The formula of a param that follows an event is a part of the program.
    if not (network.events and any(_follows_events(network, family) for family in params.values())):
        state.update({name: old[name] for name in _STRUCTURAL if name in old})
    state["param_values"] = table = network.param_values.copy() if params else network.param_values
    state["x0"], value_of = network.x0, partial(readers.value, table)
    families = [changed.families[name] for name in affected.params]
    with np.errstate(all="ignore"):
        for family in families:
            assert family.definition is not None
            table[family.slots] = value_of(family.definition)
        if starts := [*changed.starts] if affected.starts else starts:
            state["x0"] = x0 = network.x0.copy()
            for start in starts:
                x0[start.slots] = value_of(start.value)
            x0.flags.writeable = False
        check(changed, families, affected.blocks, affected.events, bool(starts), value_of)
    return changed


def _redefined(family: Family, definition: Expr) -> Family:
    """As `replace`, in a third of the time."""
    fields = list(_fields_of(family))
    fields[_DEFINITION] = definition
    return Family(*fields)


def affected_params(network: Network, names: Iterable[str]) -> Bools:
    """For each param, whether values for these names may change it."""
    families = [network.locate(network.start_params.get(name, name))[0] for name in names]
    affected = np.zeros(network.count(Kind.PARAM), bool)
    for name in network.structure.readers(network).of(one.name for one in families if one.kind is Kind.PARAM).params:
        affected[network.families[name].slots] = True
    return affected


def _follows_events(network: Network, param: Family) -> bool:
    return bool(np.count_nonzero(network.changing_params[param.slots] > network.event_targets[Kind.PARAM][param.slots]))


def _given(network: Network, name: str, value: Any) -> tuple[Family, Column, Column]:
    """The family that a name belongs to, the slots that are set, and their values."""
    if network.declaration_set_by(name) in network.structural:
        raise CrnError(f"`{name}` shapes the network, so it can only be set as a whole, when the file is loaded")
    # What an imported file worked out from a start value does not follow the state that a run has reached.
    family, slot = network.locate(name if isinstance(value, Reached) else network.start_params.get(name, name))
    if family.kind is Kind.DERIVED:
        raise CrnError(f"`{name}` is a derived quantity and cannot be set")
    if isinstance(value, (float, int)) and not family.index_set.axes:
        return family, family.offset, float(value)
    slots, shape = family.slot_array(slot), family.index_set.shape if slot is None else ()
    if isinstance(value, Reached):
        if value.members is family.index_set or not (shape or value.members.shape):
            return family, slots, value.values
        value = dict(zip(value.members.texts(), value.values))
    if has_labels := bool(shape) and is_labelled(value):
        found = by_member(family.name, family.index_set, value)
        slots, value, shape = slots[list(found)], list(found.values()), (len(found),)
    try:
        array = np.asarray(value, float)
    except (TypeError, ValueError):
        raise CrnError(f"the value for `{name}` is not a number or an array of numbers") from None
    if array.ndim and array.shape != shape:
        raise CrnError(f"`{name}` has shape {shape}, but its value has shape {array.shape}")
    return family, slots, np.array(family.index_set.gather(array) if shape and not has_labels else array, ndmin=1)


def overridden(formula: Expr | None, index_set: IndexSet, members: Column, given: Column) -> Expr:
    """A family's formula with these members set. The others still follow the params that they read."""
    if not index_set.axes:
        return Number(float(given[0]) if varies(given) else given)
    values, is_set = np.zeros(index_set.size), np.zeros(index_set.size, bool)
    match formula:
        case Number(old):
            values[:], is_set[:] = old, True
        case Call("if", (Number(was_set), Number(old), rest)):  # joined, or each member set would nest one deeper
            values[:], is_set[:], formula = old, was_set != 0, rest
    values[members], is_set[members] = given, True
    if formula is None or is_set.all():
        return Number(values)
    return Call("if", (Number(is_set.astype(float)), Number(values), formula))


def check(
    network: Network,
    families: Iterable[Family],
    blocks: Iterable[Block],
    events: Iterable[Events],
    starts: bool = True,
    value_of: Callable[[Expr], Column] | None = None,
) -> None:
    """Refuses values that no network can have, in these parts of it."""
    errors, value_of = [], value_of or network.value_of
    for family in families:
        read = value_of if family.kind is Kind.PARAM else network.value_at_start
        size = read(Ref(family.kind, family.offset)) if family.is_compartment else 1
        if not 0 < size < math.inf:
            message = f"the size of `{family.name}` is {show_number(size)}, but must be positive and finite"
            errors.append(Diagnostic(message, family.span))
    for slot in np.flatnonzero(_is_flawed(network.x0)).tolist() if starts and _any_flawed(network.x0) else ():
        family = network.family_at(Kind.SPECIES, slot)
        if not family.signed and len(errors) < 3:
            start = next(start for start in reversed(network.starts) if np.any(start.slots == slot))
            message = f"the start value of `{family.name_of(slot)}` is {_flaw(network.x0[slot])}"
            errors.append(Diagnostic(message, start.span))
    for block in blocks:
        if block.mass_action and _any_flawed(k := value_of(block.rate)):
            failing = _is_flawed(k := np.asarray(k))
            errors += block.error(f"the rate constant is {_flaw(k[failing][0])}", failing).diagnostics
    if errors:
        raise CrnError.of(errors)
    for one in events:
        one.check(value_of)


def _any_flawed(values: Column) -> bool:
    if not varies(values):
        return not 0 <= values < math.inf
    if values.size > _FEW:
        return bool(_is_flawed(values).any())
    return not all(0 <= value < math.inf for value in values.ravel().tolist())


def _is_flawed(values: Floats) -> Column:
    return ~((values >= 0) & (values < math.inf))


def _flaw(value: float) -> str:
    return f"{show_number(value)}, but cannot be negative" if value < 0 else f"{value}, but must be a finite number"
