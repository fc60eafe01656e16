"""The CSV files that carry a plan out, and results back, for runs made elsewhere."""

from heldout_validation.exchange.plan import format_plan
from heldout_validation.exchange.results import read_results

__all__ = ["format_plan", "read_results"]
