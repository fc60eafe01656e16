"""From a report's parts to its files, and to the terminal."""
