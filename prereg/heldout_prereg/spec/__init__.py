"""The hypothesis file: from its bytes to a checked `Round`."""
