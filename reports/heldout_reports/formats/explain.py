"""The files of `explain`."""

from heldout_reports.sections.explain import trace_files

__all__ = ["trace_files"]
