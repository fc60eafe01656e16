"""Units, array tools, random draws, errors, probes and the loading of users' code."""
