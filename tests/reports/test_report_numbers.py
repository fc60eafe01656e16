import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout_reports.numbers import apart, number, percent, probability, signed


def read(text):
    return float(text.replace("−", "-").replace(",", "").rstrip("%"))


@pytest.mark.parametrize(
    ("value", "bounds", "expected"),
    [
        (3.0549, (-2, 2), "+3.1%"),
        (-31.04, (-2,), "−31.0%"),
        (2.04, (-2, 2), "+2.04%"),
        (1.9996, (-2, 2), "+1.9996%"),
        (-2.003, (-2,), "−2.003%"),
        (2.0, (2,), "+2.0%"),
        (2.0000000000000018, (2,), "+2.0%"),
        (2.26, (2.27,), "+2.26%"),  # +2.3% would lie across the margin
        (2.25, (2.25,), "+2.25%"),
        (0.004, (), "+0.004%"),
        (-0.0, (), "0%"),
        (3e-9, (), "+3e-09%"),
        (123456.7, (), "+123,457%"),
        (1.7e308, (2,), "+1.7e+308%"),
    ],
)
def test_percent(value, bounds, expected):
    assert percent(value, bounds) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (2530.0, "2,530"),
        (759.02, "759.0"),
        (5.5, "5.5"),
        (-0.012346, "−0.01235"),
        (1.2e15, "1.2e+15"),
        (-0.0, "0"),
    ],
)
def test_number(value, expected):
    assert number(value) == expected


def test_an_absolute_change_gets_more_digits_near_its_margin():
    assert signed(0.4321, [0.5]) == "+0.432"
    assert signed(0.50004, [0.5]) == "+0.50004"
    assert signed(-1.00001e-7, [-1e-7]) == "−1.00001e-07"


def test_close_values_are_told_apart():
    assert apart(0.912341, 0.912318) == ["0.91234", "0.91232"]


def test_a_p_value_never_rounds_onto_alpha():
    shown = [probability(p, 0.05) for p in (0.0502, 0.0499, 0.1534, 1e-9, 1.0)]
    assert shown == ["0.0502", "0.0499", "0.15", "below 0.001", "above 0.999"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.floats(0.001, 1e5), st.floats(1e-8, 0.5), st.sampled_from([-1, 1]), st.sampled_from([percent, signed])
)
def test_a_rounded_figure_stays_on_its_side_of_the_margin(margin, gap, side, write):
    shown = read(write(margin * (1 + side * gap), [margin]))
    assert shown > margin if side > 0 else shown < margin


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.floats(-1e308, 1e308), st.sampled_from([number, percent, signed]))
def test_every_finite_figure_can_be_written(value, write):
    assert read(write(value)) == pytest.approx(value, rel=0.5, abs=1e-12)


def test_the_largest_figure_is_written_although_it_would_round_up_to_infinity():
    assert percent(sys.float_info.max, (2,)) == "+1.8e+308%"
    assert signed(-sys.float_info.max) == "−1.8e+308"
