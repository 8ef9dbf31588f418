"""Every public function, class and method says how to use it."""

import inspect
import re
import sys
from functools import cached_property

import crnlang
from crnlang import dwell, fitting, hmm, plot


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("crnlang.")


def returned_classes(function):
    """Results such as a `Scan` are public too, though nobody imports their classes."""
    module = vars(sys.modules[function.__module__])
    names = re.findall(r"\w+", str(function.__annotations__.get("return", "")))
    return [module[name] for name in names if inspect.isclass(module.get(name)) and is_ours(module[name])]


def public():
    exported = [getattr(package, name) for package in (crnlang, hmm, dwell, fitting, plot) for name in package.__all__]
    functions = [one for one in exported if inspect.isfunction(one)]
    classes = {one for one in exported if inspect.isclass(one)}.union(*map(returned_classes, functions))
    yield from ((f"{one.__module__}.{one.__name__}", one.__doc__) for one in functions)
    for kind in classes:
        # A dataclass or a named tuple without a docstring is given its signature.
        yield (
            f"{kind.__module__}.{kind.__name__}",
            not (kind.__doc__ or "").startswith(f"{kind.__name__}(") and kind.__doc__,
        )
        for name, member in (item for base in filter(is_ours, kind.__mro__) for item in vars(base).items()):
            is_code = inspect.isfunction(member) or isinstance(
                member, property | cached_property | classmethod | staticmethod
            )
            if is_code and not name.startswith("_"):
                yield f"{kind.__module__}.{kind.__name__}.{name}", member.__doc__


def test_nothing_public_lacks_a_docstring():
    found = dict(public())
    assert {"crnlang.simulation.scan_result.Scan.to_csv", "crnlang.hmm.model.HMM.random"} <= found.keys()
    assert sorted(name for name, text in found.items() if not text) == []
