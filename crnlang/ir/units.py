"""The units that a file may state. They label its numbers and never convert them."""

_PREFIXES = {"": 0, "milli": -3, "micro": -6, "nano": -9, "pico": -12, "femto": -15}

# For each quantity and unit: the SI base unit, a power of ten, and a further factor.
UNITS: dict[str, dict[str, tuple[str, int, float]]] = {
    "time": {
        **{f"{prefix}second": ("second", scale, 1) for prefix, scale in _PREFIXES.items()},
        "minute": ("second", 0, 60),
        "hour": ("second", 0, 3600),
        "day": ("second", 0, 86400),
    },
    "amount": {**{f"{prefix}mole": ("mole", scale, 1) for prefix, scale in _PREFIXES.items()}, "item": ("item", 0, 1)},
    "volume": {f"{prefix}litre": ("litre", scale, 1) for prefix, scale in _PREFIXES.items()},
}
