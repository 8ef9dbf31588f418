"""The exact array types that kernels are compiled for. Indices are unsigned, which spares a check for negative ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

F64 = NDArray[np.float64]
I32 = NDArray[np.int32]
I64 = NDArray[np.int64]
U32 = NDArray[np.uint32]


def joined(parts: Sequence[Any], dtype: type) -> NDArray[Any]:
    """The parts, each flattened, end to end."""
    return np.concatenate(parts, axis=None, dtype=dtype, casting="unsafe") if len(parts) else np.zeros(0, dtype)
