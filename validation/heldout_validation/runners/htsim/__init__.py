"""The `htsim` runner: the engine's scenarios on a uet-htsim binary that the user supplies.

Whatever it accepts must reach htsim with the meaning that the engine gives it. `flags` translates the
settings, `differences` refuses or warns of what cannot be translated, and `output` reads the answer.
"""

from heldout_validation.runners.htsim.runner import HtsimRunner

__all__ = ["HtsimRunner"]
