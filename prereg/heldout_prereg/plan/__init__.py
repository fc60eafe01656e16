"""Which runs a round needs, and on which seeds."""
