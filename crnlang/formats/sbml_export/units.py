"""The units of an SBML file: the network's own, and those that follow for rate constants and start values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from crnlang.formats.sbml_export.markup import escape, inline_list, real
from crnlang.ir import Call, Expr, Family, Kind, Network, Number, Ref
from crnlang.ir.batches import Batch
from crnlang.ir.origin import Origin, Unit
from crnlang.ir.units import UNITS


class Dimension(NamedTuple):
    """The power of each of the network's units."""

    amount: float = 0
    volume: float = 0
    time: float = 0


AMOUNT, VOLUME, TIME = Dimension(amount=1), Dimension(volume=1), Dimension(time=1)


class Units:
    """A quantity for which the network states no unit is dimensionless."""

    of_number = ' sbml:units="dimensionless"'

    def __init__(self, network: Network) -> None:
        self.stated: Mapping[str, str] = network.units
        self._is_concentration = np.zeros(network.n_species, bool)
        for family in network.of_kind(Kind.SPECIES) if self.stated else ():
            self._is_concentration[family.slots] = not family.as_amount
        self._defined: dict[Dimension, str] = {}
        self._of_params: dict[int, set[str]] = {}

    def name(self, dimension: Dimension) -> str:
        """The id of the unit, which is defined from now on."""
        powers = {key: power for key, power in dimension._asdict().items() if power and key in self.stated}
        if not powers:
            return "dimensionless"
        words = [
            "per_" * (power < 0) + self.stated[key] + real(abs(power)).replace(".", "_") * (abs(power) != 1)
            for key, power in sorted(powers.items(), key=lambda item: item[1] < 0)
        ]
        name = "_".join(words).replace("-", "m").replace("+", "")
        if all(name != UNITS[key][self.stated[key]][0] for key in powers):
            self._defined[Dimension(**powers)] = name
        return name

    def of_model(self) -> str:
        kinds = {"substance": AMOUNT, "time": TIME, "volume": VOLUME, "extent": AMOUNT}
        return "".join(f' {kind}Units="{self.name(dimension)}"' for kind, dimension in kinds.items())

    def of_compartment(self) -> str:
        return f' spatialDimensions="3" units="{self.name(VOLUME)}"'

    def of_rate_constant(self, batch: Batch) -> str:
        """The attribute for the reactions' rate constant. It is empty where their species are not measured alike."""
        amount, volume = 1.0, -1.0  # the law has a compartment as a factor
        for j, order in batch.orders if self.stated else ():
            measures = self._is_concentration[batch.species[:, j]]
            if measures.any() != measures.all():
                return ""
            amount, volume = amount - order, volume + order * bool(measures[0])
        return f' units="{self.name(Dimension(amount, volume, -1))}"'

    def of_start(self, family: Family) -> str:
        if family.is_compartment:
            return f' units="{self.name(VOLUME)}"'
        return "" if family.signed else f' units="{self.name(Dimension(1, 0 if family.as_amount else -1))}"'

    def note(self, expr: Expr, attribute: str) -> None:
        """The expression has this unit. So has a param that it merely scales, as `k / n` scales `k`."""
        if isinstance(expr, Ref):
            for slot in np.unique(expr.slots).tolist():
                self._of_params.setdefault(slot, set()).add(attribute)
        elif isinstance(expr, Call) and expr.operator in ("*", "/"):
            open_ones = [one for one in expr.operands if not isinstance(one, Number)]
            if len(open_ones) == 1 and (expr.operator == "*" or open_ones[0] is expr.operands[0]):
                self.note(open_ones[0], attribute)

    def of_param(self, slot: int | None = None) -> str:
        """The attribute for a parameter. It is empty where its uses do not tell, or disagree."""
        if not self.stated:
            return ' units="dimensionless"'
        found = self._of_params.get(slot, ()) if slot is not None else ()
        return next(iter(found)) if len(found) == 1 else ""

    def definitions(self) -> Iterator[str]:
        for dimension, name in self._defined.items():
            bases = [(UNITS[key][self.stated[key]], power) for key, power in dimension._asdict().items() if power]
            yield _definition(name, [Unit(base, power, scale, factor) for (base, scale, factor), power in bases])


class ImportedUnits(Units):
    """The units that the file had. Each element that had some brings them along, and no others are claimed."""

    of_number = ""

    def __init__(self, network: Network, origin: Origin) -> None:
        super().__init__(network)
        self.stated, self._imported = {}, origin.units

    def _nothing(self, *_: Any, **__: Any) -> str:
        return ""

    of_model = of_compartment = of_rate_constant = of_start = of_param = _nothing

    def definitions(self) -> Iterator[str]:
        return (_definition(name, units) for name, units in self._imported.items())


def _definition(name: str, units: Iterable[Unit]) -> str:
    elements = (
        f'<unit kind="{kind}" exponent="{real(exponent)}" scale="{scale}" multiplier="{real(multiplier)}"/>'
        for kind, exponent, scale, multiplier in units
    )
    return f'<unitDefinition id="{escape(name)}">{inline_list("Units", elements)}</unitDefinition>\n'
