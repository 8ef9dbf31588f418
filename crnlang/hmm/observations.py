"""Sequences of a model's symbols, as numbers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crnlang.diagnostics import CrnError
from crnlang.hmm.model import Symbol

SEPARATOR = re.compile(r"[\s,;]+")

# A list of lists, strings or arrays of symbols. One sequence may also stand alone.
Sequences = Any


@dataclass(frozen=True)
class Observations:
    codes: NDArray[np.uint32]  # each position's place among the symbols, sequence after sequence
    bounds: NDArray[np.int64]  # sequence r is `bounds[r]:bounds[r + 1]`

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.bounds)

    def split(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Values for each position, by sequence."""
        return np.split(values, self.bounds[1:-1])

    def describe(self, position: int) -> str:
        sequence = int(np.searchsorted(self.bounds, position, side="right"))
        return f"position {position - self.bounds[sequence - 1] + 1} of sequence {sequence}"


def encode(sequences: Sequences, symbols: Sequence[Symbol]) -> Observations:
    if isinstance(sequences, Observations):
        return sequences
    places = symbol_places(symbols)
    items = [sequences] if isinstance(sequences, str) or not isinstance(sequences, Iterable) else list(sequences)
    if items and all(_is_symbol(item, places) for item in items):
        items = [sequences if isinstance(sequences, np.ndarray) else items]
    if not items:
        raise CrnError("there are no sequences")
    codes = [_encode_one(item, number, places, symbols) for number, item in enumerate(items, 1)]
    return Observations(np.concatenate(codes).astype(np.uint32), np.cumsum([0, *map(len, codes)]))


def symbol_places(symbols: Sequence[Symbol]) -> dict[str, int]:
    """Each symbol's place by its text. A whole number may also be spelt as spreadsheets do, `1.0`."""
    texts = list(map(str, symbols))
    return {f"{text}.0": w for w, text in enumerate(texts) if text.isdecimal()} | {
        text: w for w, text in enumerate(texts)
    }


def listed(symbols: Sequence[Symbol]) -> str:
    return "the model's symbols are " + ", ".join([*map(str, symbols[:12]), *["..."] * (len(symbols) > 12)])


def _is_symbol(item: Any, places: dict[str, int]) -> bool:
    return len(item) > 1 and item in places if isinstance(item, str) else not isinstance(item, Iterable)


def _encode_one(sequence: Any, number: int, places: dict[str, int], symbols: Sequence[Symbol]) -> NDArray[np.int64]:
    if isinstance(sequence, str):
        words = [word for word in SEPARATOR.split(sequence) if word]
        is_spelt = not places.keys() >= set(sequence) and (len(words) > 1 or sequence in places)
        sequence = words if is_spelt else list(sequence if places.keys() >= set(sequence) else sequence.strip())
    try:
        array = np.asarray(sequence if isinstance(sequence, np.ndarray) else list(sequence))
    except (TypeError, ValueError):
        array = np.zeros(())
    array = array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array
    if array.ndim != 1 or not len(array):
        raise CrnError(f"sequence {number} is empty, or is not a list of symbols")
    distinct, which = np.unique(array.astype(str) if array.dtype == object else array, return_inverse=True)
    codes = np.array([places.get(str(symbol), -1) for symbol in distinct.tolist()])[which]
    if codes.min() < 0:
        position = int(np.argmin(codes))
        message = f"unknown symbol `{array[position]}` at position {position + 1} of sequence {number}"
        raise CrnError(message, hint=listed(symbols))
    return codes
