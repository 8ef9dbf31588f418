"""A hidden Markov model with discrete symbols, and its JSON file."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, Span, check_limit, counted, suggest
from crnlang.files import FilePath, read_json, write_text

Symbol = str | int

DEFAULT_SEED = 0
MAX_STATES = 2000
_PARAMETERS = ("pi", "theta", "psi")
_SLACK = 1e-6  # how far a solver's error may take a probability outside 0 to 1


class HMM:
    """`pi[h]` starts a sequence in state h, `theta[g, h]` moves from g to h, and `psi[h, w]` emits symbol w from h.

    Without names, the symbols are the integers from 0 and the states are H1, H2 and so on. Rows that miss 1 only by
    rounding are rescaled, and entries that are negative only by rounding are 0.
    """

    def __init__(
        self,
        pi: ArrayLike,
        theta: ArrayLike,
        psi: ArrayLike,
        symbols: Sequence[Symbol] | None = None,
        hidden: Sequence[Symbol] | None = None,
    ) -> None:
        pi, theta, psi = (_array(*named) for named in zip(_PARAMETERS, (pi, theta, psi), (1, 2, 2)))
        self.hidden = [f"H{h + 1}" for h in range(len(pi))] if hidden is None else _names("hidden", hidden)
        self.symbols: list[Symbol] = list(range(psi.shape[1])) if symbols is None else _names("symbols", symbols)
        size, width = len(self.hidden), len(self.symbols)
        for name, array, shape in zip(_PARAMETERS, (pi, theta, psi), ((size,), (size, size), (size, width))):
            if array.shape != shape:
                found, wanted = (" × ".join(map(str, one)) for one in (array.shape, shape))
                reason = f"{counted(size, 'state')} and {counted(width, 'symbol')}"
                raise _Fault(name, f"`{name}` has shape {found}, but with {reason} it must have shape {wanted}")
        self.pi = _distributions("pi", pi[None], [None])[0]
        self.theta = _distributions("theta", theta, self.hidden)
        self.psi = _distributions("psi", psi, self.hidden)

    @classmethod
    def random(cls, hidden: int, symbols: Sequence[Symbol], seed: int = DEFAULT_SEED) -> HMM:
        """A start for learning: equal start probabilities, and random transitions and emissions."""
        check_limit(hidden, MAX_STATES, "hidden states")
        shapes = (hidden,), (hidden, hidden), (hidden, len(symbols))
        pi, theta, psi = (np.full(shape, 1 / max(1, shape[-1])) for shape in shapes)
        return cls(pi, theta, psi, symbols).shuffled(np.random.default_rng(seed))

    def shuffled(self, generator: np.random.Generator) -> HMM:
        """A model with random transitions and emissions, and with this one's zeros and start probabilities."""
        theta, psi = (generator.gamma(2.0, size=array.shape) * (array > 0) for array in (self.theta, self.psi))
        return self.with_counts(self.pi, theta, psi)

    def with_counts(self, pi: Floats, theta: Floats, psi: Floats) -> HMM:
        """The model whose rows are proportional to these. A row of zeros stays as it is in this model."""
        model = object.__new__(HMM)
        model.hidden, model.symbols = self.hidden, self.symbols
        for name, counts in zip(_PARAMETERS, (pi, theta, psi)):
            totals = counts.sum(axis=-1, keepdims=True)
            setattr(model, name, np.divide(counts, totals, out=getattr(self, name).copy(), where=totals > 0))
        return model

    def parameters(self) -> Floats:
        """pi, theta and psi, end to end."""
        return np.concatenate([self.pi, self.theta.ravel(), self.psi.ravel()])

    def with_parameters(self, values: Floats) -> HMM:
        """The inverse of `parameters`, with rows rescaled."""
        size = len(self.pi)
        pi, theta, psi = np.split(np.maximum(values, 0), [size, size + size * size])
        return self.with_counts(pi, theta.reshape(size, size), psi.reshape(self.psi.shape))

    def parameter_names(self) -> list[str]:
        """The name of each of `parameters`, as the network's species have them: `theta[H1,H2]`."""
        moves = [f"theta[{g},{h}]" for g in self.hidden for h in self.hidden]
        return [
            *(f"pi[{h}]" for h in self.hidden),
            *moves,
            *(f"psi[{h},{w}]" for h in self.hidden for w in self.symbols),
        ]

    def to_dict(self) -> dict[str, Any]:
        """The fields of a model file, as plain lists."""
        return {
            "hidden": self.hidden,
            "symbols": self.symbols,
            **{key: getattr(self, key).tolist() for key in _PARAMETERS},
        }

    def to_json(self) -> str:
        """The text that `save` writes, with each row on a line."""
        text = ",\n".join(f'  "{key}": {_rows(value)}' for key, value in self.to_dict().items())
        return f"{{\n{text}\n}}\n"

    def save(self, path: FilePath) -> None:
        """Writes the model as JSON."""
        write_text(path, [self.to_json()])

    @classmethod
    def load(cls, path: FilePath) -> HMM:
        """Reads a model file, or the output of `bw learn --json`."""
        source, fields = read_json(path)
        fields = fields.get("model", fields) if isinstance(fields, dict) else None
        if not isinstance(fields, dict):
            raise CrnError("a model is a JSON object with `pi`, `theta` and `psi`", Span(source, 0, 1))
        try:
            for key in _PARAMETERS:
                if key not in fields:
                    raise _Fault(key, f"the model has no `{key}`")
            for key in fields.keys() - {*_PARAMETERS, "symbols", "hidden"}:
                if hint := suggest(key, {"symbols", "hidden"} - fields.keys()):
                    raise _Fault(key, f"a model has no `{key}`", hint)
            return cls(fields["pi"], fields["theta"], fields["psi"], fields.get("symbols"), fields.get("hidden"))
        except _Fault as fault:
            match = re.search(re.escape(json.dumps(fault.key)) + r"(?=\s*:)", source.text)
            place = Span(source, *match.span()) if match else Span(source, 0, 1)
            raise CrnError(fault.diagnostics[0].message, place, fault.diagnostics[0].hint) from None

    def __str__(self) -> str:
        """The parameters as a table."""
        heads = ["", "pi", *(f"to {h}" for h in self.hidden), *(f"emits {w}" for w in self.symbols)]
        values = np.hstack([self.pi[:, None], self.theta, self.psi])
        rows = [heads, *([str(h), *(f"{value:.4f}" for value in row)] for h, row in zip(self.hidden, values))]
        widths = [max(map(len, column)) for column in zip(*rows)]
        return "\n".join("  ".join(cell.rjust(width) for cell, width in zip(row, widths)) for row in rows)

    def __repr__(self) -> str:
        return f"<HMM: {counted(len(self.hidden), 'state')}, {counted(len(self.symbols), 'symbol')}>"


class _Fault(CrnError):
    """A fault in one field, which `load` places in the file."""

    def __init__(self, key: str, message: str = "", hint: str | None = None) -> None:
        super().__init__(message, hint=hint)
        self.key = key


def _rows(value: list[Any]) -> str:
    if not isinstance(value[0], list):
        return json.dumps(value, ensure_ascii=False)
    return "[\n" + ",\n".join(f"    {json.dumps(row)}" for row in value) + "\n  ]"


def _array(name: str, values: ArrayLike, dimensions: int) -> Floats:
    kind = "a list of numbers" if dimensions == 1 else "a list of equally long rows of numbers"
    try:
        array = np.array(values, float)
    except (TypeError, ValueError, OverflowError):
        raise _Fault(name, f"`{name}` must be {kind}") from None
    if array.ndim != dimensions or not array.size:
        raise _Fault(name, f"`{name}` must be {kind}, and not empty")
    return array


def _names(key: str, names: Any) -> list[Any]:
    items = [np.asarray(one, object).tolist() for one in names] if isinstance(names, Sequence | np.ndarray) else [None]
    items = [one.item() if isinstance(one, np.generic) else one for one in items]
    if not all(isinstance(one, str | int) and str(one) and str(one).isprintable() for one in items):
        raise _Fault(key, f"`{key}` must be a list of names or whole numbers")
    texts = list(map(str, items))
    if len(set(texts)) < len(texts):
        raise _Fault(key, f"`{key}` has `{next(text for text in texts if texts.count(text) > 1)}` twice")
    return items


def _distributions(name: str, rows: Floats, labels: Sequence[Any]) -> Floats:
    for label, row in zip(labels, rows):
        what = f"`{name}`" if label is None else f"row {label} of `{name}`"
        if not (valid := (row >= -_SLACK) & (row <= 1 + _SLACK)).all():
            raise _Fault(name, f"{what} holds {row[~valid][0]:g}, which is not a probability")
        row[row <= 0] = 0
        if abs(row.sum() - 1) > _SLACK and abs(row.sum() - 1) >= _rounding(row):
            raise _Fault(name, f"{what} sums to {row.sum():.6g}, not 1")
    totals = rows.sum(axis=1, keepdims=True)
    return np.where(abs(totals - 1) < 1e-14, rows, rows / totals)


def _rounding(row: Floats) -> float:
    """How far off a sum may be: half a unit in the last decimal of each entry, taking at least two decimals."""
    decimals = [max(2, len(np.format_float_positional(value).partition(".")[2])) for value in row if value]
    return min(0.04, sum(0.499 * 10.0**-count for count in decimals))
