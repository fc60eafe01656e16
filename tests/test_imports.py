"""import-linter holds the layers. It cannot see a circle between a package and one of its own modules."""

from graphlib import TopologicalSorter

import grimp

PACKAGES = ("heldout", "heldout_engine", "heldout_prereg", "heldout_reports", "heldout_validation")


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)  # with imports for types and inside functions
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # a CycleError names the circle
    assert order.index("heldout_prereg.errors") < order.index("heldout.cli.app")
