"""Hidden Markov models, learned classically or by the Baum-Welch network."""

from typing import TYPE_CHECKING

from crnlang.lazy import lazy_names

if TYPE_CHECKING:
    from crnlang.hmm.classical import decode, posteriors, sample, score
    from crnlang.hmm.fit import Fit
    from crnlang.hmm.learning import learn
    from crnlang.hmm.model import HMM
    from crnlang.hmm.networks import network
    from crnlang.hmm.readback import model_from
    from crnlang.hmm.sequence_files import read_sequences

__all__ = ["HMM", "Fit", "decode", "learn", "model_from", "network", "posteriors", "read_sequences", "sample", "score"]

__getattr__ = lazy_names(
    __name__,
    {
        **dict.fromkeys(("decode", "posteriors", "sample", "score"), "classical"),
        "Fit": "fit",
        "HMM": "model",
        "learn": "learning",
        "model_from": "readback",
        "network": "networks",
        "read_sequences": "sequence_files",
    },
)
