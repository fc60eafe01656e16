"""Notices about cases and pools."""

from heldout_prereg.notices.base import Wording

WORDINGS = {
    "items-spent": Wording(
        "warning",
        "In {subject}, {spent:,} of the {items:,} items are spent: this study had run them before the "
        "freeze, so the code may have been tuned to them.",
    ),
    "items-untraceable": Wording(
        "warning",
        "{subject} no longer holds {items:,} of the items that this study has run from it. If they were "
        "edited, regrouped or given another `id`, they may now pass for unspent held-out items.",
    ),
    "pool-replaced": Wording(
        "note",
        "This study has run items of {subject} that no pool of this round holds. If they are here in another "
        "form, they pass for unspent.",
    ),
    "items-shared": Wording(
        "warning",
        "The pools that {subject} averages over have {items:,} of their held-out items in common, which may "
        "count more than once.",
    ),
    "key-prevents-sharing": Wording(
        "note",
        "In {subject}, the engine cannot simulate cases together that differ in {key}, so drawing it makes "
        "the runs slower; a `choice` of a few values costs less than a range.",
    ),
    "items-overlap": Wording(
        "note",
        "In {subject}, the original attempt also ran {shared:,} of this replication's {items:,} items.",
    ),
    "items-repeated": Wording("note", "Equal items count once, which leaves out {repeats:,} in {subject}."),
    "design-items-few": Wording(
        "note",
        "The pool of {subject} has design items for only {items:,} of the {seeds:,} design seeds, so a pilot "
        "uses no more.",
    ),
}
