"""Charts, written as SVG."""
