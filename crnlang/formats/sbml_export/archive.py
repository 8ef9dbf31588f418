"""COMBINE archives: the SBML, with SED-ML that sets up a time course and its plot."""

from __future__ import annotations

import tomllib
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from crnlang.arguments import require_count, require_positive, require_tolerances
from crnlang.diagnostics import CrnError
from crnlang.files import bundled
from crnlang.formats.sbml_export.markup import DECLARATION, SBML_NAMESPACE, escape, listed, real
from crnlang.formats.sbml_export.writer import Writer
from crnlang.ir import Kind, Network, Ref
from crnlang.ir.batches import changed_species

_FORMATS = "http://identifiers.org/combine.specifications"
_SED_ML = "http://sed-ml.org/sed-ml/level1/version4"
_MODEL, _EXPERIMENT = "model.xml", "experiment.sedml"
_MOST_CURVES = 40
_UNTIL = 100.0

Slot = tuple[Kind, int]


def omex(
    network: Network,
    path: Path,
    compact: bool = False,
    until: float | None = None,
    points: int = 201,
    rtol: float = 1e-8,
    atol: float = 1e-12,
    select: Sequence[str] | None = None,
) -> None:
    """Writes a COMBINE archive: the SBML, and a time course that plots the names in `select`."""
    usual_until, usual = _usual_experiment(network)
    until = usual_until if until is None else until
    require_positive("until", until)
    require_count("points", points, 2)
    require_tolerances(rtol, atol)
    writer = Writer(network, compact)
    plotted = _selected(network, select) if select is not None else _selected(network, usual) or _plotted(network)
    targets = [_target(writer, *one) for one in plotted]  # before the model, since they may add to it
    files = {
        "manifest.xml": _manifest(),
        _EXPERIMENT: _experiment(network, _time_course(until, points, rtol, atol), plotted, targets),
        _MODEL: writer.document(),
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, pieces in files.items():
            entry = zipfile.ZipInfo(name)  # with a fixed date, so that equal networks give equal files
            entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
            # Sizes must be promised before writing, and not every reader knows the large format.
            with archive.open(entry, "w", force_zip64=network.n_reactions > 1_000_000) as file:
                for piece in pieces:
                    file.write(piece.encode())


def _usual_experiment(network: Network) -> tuple[float, list[str]]:
    """How long a network is run for, and the families to plot if it is of a kind that is bundled."""
    families = {one.name for one in network.of_kind(Kind.SPECIES) if one.index_set.shape}
    for kind in tomllib.loads(bundled("networks", "experiments.toml").read_text(encoding="utf-8")).values():
        if families.issuperset(kind["plotted"]):
            return kind["until"], [name for name in kind["plotted"] + kind["also"] if name in families]
    return _UNTIL, []


def _plotted(network: Network) -> list[Slot]:
    """Species that change, small families first, and then the derived quantities, while the plot stays readable."""
    changed = changed_species(network)
    species = sorted(network.of_kind(Kind.SPECIES), key=lambda one: one.size)
    slots = [
        (one.kind, one.offset + int(i)) for one in species for i in np.flatnonzero(changed[one.slots])[:_MOST_CURVES]
    ]
    others = [
        (kind, slot) for kind in (Kind.DERIVED, Kind.SPECIES) for slot in range(network.count(kind))[:_MOST_CURVES]
    ]
    return (slots or others)[:_MOST_CURVES]


def _selected(network: Network, names: Sequence[str]) -> list[Slot]:
    slots: list[Slot] = []
    for name in [names] if isinstance(names, str) else names:
        family, slot = network.locate(name)
        if family.kind is Kind.PARAM:
            raise CrnError(f"`{name}` is a param, and only species and derived quantities can be plotted")
        slots += [(family.kind, one) for one in family.slot_array(slot).tolist()]
    return slots


def _manifest() -> Iterator[str]:
    yield f'{DECLARATION}<omexManifest xmlns="{_FORMATS}/omex-manifest">\n'
    yield f'<content location="." format="{_FORMATS}/omex"/>\n'
    yield f'<content location="./{_MODEL}" format="{_FORMATS}/sbml.level-3.version-2"/>\n'
    yield f'<content location="./{_EXPERIMENT}" format="{_FORMATS}/sed-ml" master="true"/>\n'
    yield "</omexManifest>\n"


def _time_course(until: float, points: int, rtol: float, atol: float) -> Iterator[str]:
    times = f'initialTime="0" outputStartTime="0" outputEndTime="{real(until)}" numberOfSteps="{points - 1}"'
    yield f'<uniformTimeCourse id="time_course" {times}>\n'
    # In the ontology of algorithms: LSODA, as both COPASI and tellurium know it, and its two tolerances.
    yield '<algorithm kisaoID="KISAO:0000088">\n<listOfAlgorithmParameters>\n'
    yield f'<algorithmParameter kisaoID="KISAO:0000209" value="{real(rtol)}"/>\n'
    yield f'<algorithmParameter kisaoID="KISAO:0000211" value="{real(atol)}"/>\n'
    yield "</listOfAlgorithmParameters>\n</algorithm>\n</uniformTimeCourse>\n"


def _experiment(network: Network, simulation: Iterator[str], plotted: list[Slot], targets: list[str]) -> Iterator[str]:
    names = [escape(network.names(kind)[slot]) for kind, slot in plotted]
    sources = ['symbol="urn:sedml:symbol:time"', *(f'target="{one}"' for one in targets)]
    generators = (
        f'<dataGenerator id="data_{i}" name="{name}">'
        f'<listOfVariables><variable id="value_{i}" {source} taskReference="run"/></listOfVariables>'
        f'<math xmlns="http://www.w3.org/1998/Math/MathML"><ci>value_{i}</ci></math></dataGenerator>\n'
        for i, (name, source) in enumerate(zip(["time", *names], sources))
    )
    curves = (
        f'<curve id="curve_{i}" name="{name}" type="points" xDataReference="data_0" yDataReference="data_{i}"/>\n'
        for i, name in enumerate(names, 1)
    )
    yield DECLARATION
    yield f'<sedML xmlns="{_SED_ML}" xmlns:sbml="{SBML_NAMESPACE}" level="1" version="4">\n'
    language = "urn:sedml:language:sbml.level-3.version-2"
    yield from listed("Models", [f'<model id="network" language="{language}" source="{_MODEL}"/>\n'])
    yield from listed("Simulations", simulation)
    yield from listed("Tasks", ['<task id="run" modelReference="network" simulationReference="time_course"/>\n'])
    yield from listed("DataGenerators", generators)
    plot = [f'<plot2D id="plot" name="{escape(network.name)}">\n', *listed("Curves", curves), "</plot2D>\n"]
    yield from listed("Outputs", plot)
    yield "</sedML>\n"


def _target(writer: Writer, kind: Kind, slot: int) -> str:
    family, id = writer.network.family_at(kind, slot), writer.ids[kind][slot]
    path = "listOfSpecies/sbml:species" if writer.is_species[kind][slot] else "listOfParameters/sbml:parameter"
    if family.is_compartment:
        path = "listOfCompartments/sbml:compartment"
    elif family.as_amount and family.compartment:
        # Simulators plot a species as its concentration, so an amount is plotted through a parameter.
        amount = Ref(kind, slot)
        (added,) = writer.identities.add(
            [f"amount_{id}"], [writer.network.value_at_start(amount)], amount, changes=True
        )
        path, id = "listOfParameters/sbml:parameter", writer.ids[Kind.PARAM][added]
    return f"/sbml:sbml/sbml:model/sbml:{path}[@id='{id}']"
