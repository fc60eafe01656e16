"""Paired statistics as pure functions on arrays. They know nothing of files, rounds or verdicts.

SciPy is imported inside the functions that use it, so that commands which judge nothing start quickly.
"""
