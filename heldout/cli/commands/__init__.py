"""The commands, with those that do like work in one module."""
