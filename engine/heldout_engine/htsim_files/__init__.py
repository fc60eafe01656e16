"""uet-htsim's file formats."""
