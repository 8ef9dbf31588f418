"""What an axis measures, in the units that the network's file declares."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from crnlang.diagnostics import UnknownName
from crnlang.ir import Family, Kind, Network
from crnlang.ir.origin import Unit
from crnlang.ir.units import UNITS
from crnlang.plot.figure import short
from crnlang.simulation.run import Quantity

Factors = Sequence[Unit] | None  # None if the unit is not known

_SYMBOLS = {"mole": "mol", "litre": "L", "second": "s", "metre": "m", "gram": "g", "volt": "V"}
_SYMBOLS |= {"ampere": "A", "kelvin": "K", "farad": "F", "siemens": "S", "joule": "J", "item": "items"}
_PREFIXES = {1: "", 1e3: "k", 1e-1: "d", 1e-2: "c", 1e-3: "m", 1e-6: "µ", 1e-9: "n", 1e-12: "p", 1e-15: "f"}
_LONG_TIMES = {60: "min", 3600: "h", 86400: "d"}
_SUPERSCRIPTS = str.maketrans("0123456789.", "⁰¹²³⁴⁵⁶⁷⁸⁹˙")


class Measure(NamedTuple):
    """Quantities with the same measure may share an axis."""

    kind: str  # concentration, amount, molecules, flux, volume, param or value
    unit: str = ""

    def label(self, name: str | None = None) -> str:
        """For an axis that shows the quantity of this name, or else several."""
        unit, word = ("molecules", "count") if name and self.kind == "molecules" else (self.unit, self.kind)
        if name and unit and name.startswith(f"{word}("):  # the unit says so already
            name = name[len(word) + 1 : -1]
        return short(name or self.kind) + (f" ({short(unit)})" if unit else "")


def time_label(network: Network) -> str:
    return Measure("time", _written(_declared(network, "time"))).label()


def name_label(network: Network, name: str) -> str:
    """A quantity's name with its unit. It may be a start value, as in `start(A)`."""
    own = name[6:-1] if name.startswith("start(") else name
    return measure_of(network, own).label(name)


def quantity_of(network: Network, name: str) -> Quantity | None:
    """None for a name that the network lacks, such as a set that a scan varies."""
    try:
        return Quantity.named(network, name)
    except UnknownName:
        return None


def measure_of(network: Network, name: str) -> Measure:
    if (quantity := quantity_of(network, name)) is None:
        return Measure("value")
    family = quantity.family
    if quantity.measure == "count":
        return Measure("molecules")
    if quantity.measure == "flux":
        return Measure("flux", _written(_per(_declared(network, "extent"), _declared(network, "time"))))
    if family.is_compartment:
        return Measure("volume", _written(_size(network, family)))
    amount = _imported(network, family, "substanceUnits")
    if not (amount or family.compartment or (family.kind is Kind.SPECIES and not family.signed)):
        kind = "param" if family.kind is Kind.PARAM else "value"
        return Measure(kind, _written(_imported(network, family, "units")))
    amount, home = amount or _declared(network, "amount"), family.compartment
    if (kind := family.measure if quantity.measure in (None, "value") else quantity.measure) == "amount":
        return Measure("amount", _written(amount))
    size = _size(network, network.family_at(home.kind, int(home.slots))) if home else _declared(network, "volume")
    return Measure(str(kind), _written(_per(amount, size)))


def _size(network: Network, compartment: Family) -> Factors:
    return _imported(network, compartment, "units") or _declared(network, "volume")


def _declared(network: Network, what: str) -> Factors:
    """The whole network's unit of time, amount, volume, or the extent of reactions."""
    origin = network.origin
    if origin and origin.model and (id := origin.model.attributes.get(f"{what}Units")):
        return origin.units.get(id, [Unit(id)])
    what = "amount" if what == "extent" else what
    if what not in network.units:
        return None
    kind, scale, multiplier = UNITS[what][network.units[what]]
    return [Unit(kind, 1, scale, multiplier)]


def _imported(network: Network, family: Family, attribute: str) -> Factors:
    """The unit that an SBML file gave this one quantity."""
    origin = network.origin
    if origin and family.name in origin.quantities and (id := origin.quantities[family.name].attributes.get(attribute)):
        return origin.units.get(id, [Unit(id)])
    return None


def _per(above: Factors, below: Factors) -> Factors:
    return above and below and [*above, *(one._replace(exponent=-one.exponent) for one in below)]


def _written(factors: Factors) -> str:
    """Such as `µM`, `mmol/min` or `1/s`."""
    parts = [(symbol, one.exponent) for one in factors or () if one.exponent and (symbol := _symbol(one))]
    above, below = (
        [symbol + f"{abs(power):g}".translate(_SUPERSCRIPTS) * (abs(power) != 1) for symbol, power in side]
        for side in ([one for one in parts if one[1] > 0], [one for one in parts if one[1] < 0])
    )
    below = [f"({one})" if " " in one else one for one in below]
    return "/".join([" ".join(above) or "1", *below]).replace("mol/L", "M") if parts else ""


def _symbol(unit: Unit) -> str:
    unit = unit._replace(kind="gram", scale=unit.scale + 3) if unit.kind == "kilogram" else unit
    size, symbol = unit.multiplier * float(f"1e{unit.scale}"), _SYMBOLS.get(unit.kind, unit.kind)
    if unit.kind == "dimensionless":
        return "" if size == 1 else f"{size:g}"
    names = {known: prefix + symbol for known, prefix in _PREFIXES.items() if known == 1 or len(symbol) <= 3}
    known = [*names.items(), *(_LONG_TIMES.items() if unit.kind == "second" else ())]
    return next((name for value, name in known if math.isclose(size, value)), f"{size:g} {symbol}")
