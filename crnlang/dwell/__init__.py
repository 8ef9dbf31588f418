"""Noisy signals that dwell at a few levels: learning their dwell times, decoding them and telling them apart.

After Churbanov and others (2007), "Duration learning for analysis of nanopore ionic current blockades".
"""

from typing import TYPE_CHECKING

from crnlang.lazy import lazy_names

if TYPE_CHECKING:
    from crnlang.dwell.chemistry import learn_by_network, network
    from crnlang.dwell.cleaning import clean
    from crnlang.dwell.decoding import classify, decode
    from crnlang.dwell.em import learn, learn_histograms
    from crnlang.dwell.fitting import fit, histograms, starting_point
    from crnlang.dwell.lines import find_hum
    from crnlang.dwell.mixtures import find_levels
    from crnlang.dwell.model import Model
    from crnlang.dwell.profile import Profile
    from crnlang.dwell.reading import read_signal
    from crnlang.dwell.topology import Branch, Durations, Topology, chains, explicit, geometric

__all__ = [
    "Branch",
    "Durations",
    "Model",
    "Profile",
    "Topology",
    "chains",
    "classify",
    "clean",
    "decode",
    "explicit",
    "find_hum",
    "find_levels",
    "fit",
    "geometric",
    "histograms",
    "learn",
    "learn_by_network",
    "learn_histograms",
    "network",
    "read_signal",
    "starting_point",
]

__getattr__ = lazy_names(
    __name__,
    {
        **dict.fromkeys(("learn_by_network", "network"), "chemistry"),
        **dict.fromkeys(("classify", "decode"), "decoding"),
        **dict.fromkeys(("learn", "learn_histograms"), "em"),
        **dict.fromkeys(("fit", "histograms", "starting_point"), "fitting"),
        "clean": "cleaning",
        "find_hum": "lines",
        "find_levels": "mixtures",
        "Model": "model",
        "Profile": "profile",
        "read_signal": "reading",
        **dict.fromkeys(("Branch", "Durations", "Topology", "chains", "explicit", "geometric"), "topology"),
    },
)
