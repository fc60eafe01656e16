"""The text files that describe traffic and topologies, in the forms that uet-htsim and its field use."""
