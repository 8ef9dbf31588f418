"""A steady state, addressed by name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crnlang.files import FilePath, csv_lines, write_text
from crnlang.ir import Floats
from crnlang.simulation.history import Sensitivities
from crnlang.simulation.run import Run
from crnlang.simulation.steady.balance import Balance
from crnlang.simulation.steady.stability import Complexes, Spectrum, spectrum


@dataclass(frozen=True, eq=False, repr=False)
class SteadyState:
    """`state["P"]` has the family's shape. `state["P[3]"]`, params and derived quantities work too."""

    run: Run  # of one moment
    residual: float  # the largest |dx/dt| that is left

    @classmethod
    def at(
        cls,
        balance: Balance,
        x: Floats,
        select: Sequence[str] | None,
        t: float = 0.0,
        found: Sensitivities | None = None,
    ) -> SteadyState:
        """The state in which the balance's changing species have the values `x`."""
        values = balance.whole(x)
        run = Run(balance.network, np.array([t]), np.arange(len(values)), values[None], select, sensitivities=found)
        return cls(run, float(np.abs(balance.f(t, values)).max(initial=0)))

    @property
    def x(self) -> Floats:
        """Every species' value, in state order."""
        return self.run.states[0]

    @property
    def time(self) -> float:
        """When the trajectory was in this state. It is 0 for a state that a search found."""
        return float(self.run.t[0])

    @property
    def eigenvalues(self) -> Complexes:
        """Of the Jacobian within the conserved totals, by falling real part."""
        return self._spectrum.values

    @property
    def stability(self) -> str:
        """`stable`, `unstable`, or `marginal` if the largest real part is 0 to within its error."""
        return self._spectrum.verdict

    @property
    def stable(self) -> bool:
        """Whether every eigenvalue has a negative real part."""
        return self.stability == "stable"

    @cached_property
    def _spectrum(self) -> Spectrum:
        balance = Balance(self.run.network)
        return spectrum(balance, self.x[balance.layout.slots])

    def __getitem__(self, name: str) -> Floats:
        return self.run[name][0]

    def sensitivity(self, name: str, to: str, scaled: bool = False) -> Floats:
        """As `Run.sensitivity`, without time. A `scaled` one is a control coefficient."""
        return self.run.sensitivity(name, to, scaled)[0]

    def slopes(self, name: str) -> Floats:
        """As `state[name]`, with a last axis for every value whose sensitivities were asked for."""
        return self.run.slopes(name)[0]

    def sensitivity_dict(self, scaled: bool = False) -> dict[str, float]:
        """Any sensitivities of the selected members, under names such as `d(B)/d(k)`."""
        if self.run.sensitivities is None:
            return {}
        names, slopes = self.run.sensitivity_table(scaled)
        return dict(zip(names, slopes[0].tolist()))

    def to_dict(self) -> dict[str, float]:
        """The value of each selected member."""
        names, values = self.run.table()
        return dict(zip(names, values[0].tolist()))

    def csv(self, scaled: bool = False) -> Iterator[str]:
        """The lines of a CSV table of names and values, followed by any sensitivities, `scaled` or not."""
        return csv_lines([("name", "value"), *self.to_dict().items(), *self.sensitivity_dict(scaled).items()])

    def to_csv(self, path: FilePath) -> None:
        """Writes the table of `csv` to a file. A failure leaves an existing file as it was."""
        write_text(path, self.csv())

    def __repr__(self) -> str:
        return f"<Steady state of {self.run.network.name}: residual {self.residual:.2g}>"


def table_lines(headings: Sequence[str], names: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """A table of states, in which a quantity that has the name of one of the first columns is headed `value(name)`."""
    return csv_lines([[*headings, *(f"value({name})" if name in headings else name for name in names)], *rows])
