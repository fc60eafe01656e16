"""Rounding for readers. A figure never rounds onto or across a bound that it is judged against."""

import math
from collections.abc import Sequence

MINUS = "−"
_LARGEST_PLAIN = 1e12  # from here on, figures have an exponent
_LARGEST_ROUNDED = 1e308  # from here on, rounding up could overflow
_MOST_DIGITS = 12  # differences beyond this are the noise of floating point


def number(value: float, digits: int = 4) -> str:
    """`digits` significant digits, with no exponent at everyday sizes: 2,530, 0.01235, 1.2e+15."""
    if value == 0 or not 1e-4 <= abs(value) < _LARGEST_PLAIN:
        text = f"{value + 0.0:.{digits}g}"
    else:
        text = f"{value:,.{max(0, digits - 1 - _exponent(value))}f}"
        # 5.5 needs no padding, but 759.02 is 759.0: its zero is a measured digit.
        if "." in text and math.isclose(float(text.replace(",", "")), value, rel_tol=1e-11):
            text = text.rstrip("0").rstrip(".")
    return MINUS + text[1:] if value < 0 else text


def exact(value: float) -> str:
    """A figure that the user typed, such as a margin, with all its digits."""
    return number(value, _MOST_DIGITS)


def apart(*values: float) -> list[str]:
    """The values with enough digits, within reason, for unequal ones to look unequal."""
    for digits in range(4, 10):
        texts = [number(value, digits) for value in values]
        if len(set(texts)) == len(set(values)):
            return texts
    return [number(value) for value in values]


def with_spreads(centres: Sequence[float], spreads: Sequence[float]) -> list[str]:
    """`145.2 ± 25.0` and `89.4 ± 1.2`: the least spread gets two digits, and unequal centres differ."""
    least = min(filter(None, spreads), default=0)
    if not 1e-6 < least <= max(map(abs, (*centres, *spreads))) < _LARGEST_PLAIN:
        return [f"{c} ± {number(s, 2)}" for c, s in zip(apart(*centres), spreads, strict=True)]
    choices = range(fewest := max(0, 1 - _exponent(least)), fewest + 3)
    places = next((p for p in choices if len({round(c, p) for c in centres}) == len(set(centres))), fewest)
    texts = (f"{c:z,.{places}f} ± {s:,.{places}f}" for c, s in zip(centres, spreads, strict=True))
    return [text.replace("-", MINUS) for text in texts]


def percent(value: float, bounds: Sequence[float] = ()) -> str:
    """A signed percentage, with one decimal unless 0 or one of `bounds` is too close: +3.1%, +2.04%."""
    if abs(value) >= 1e4:
        return f"{signed(value, bounds)}%"
    if round(value, _MOST_DIGITS) == 0:
        return "0%"
    fewest = min(max(1, -_exponent(value)), _MOST_DIGITS)  # up to the first digit that is not zero
    places = _places(value, bounds, range(fewest, _MOST_DIGITS + 1))
    if places > 6 and abs(value) < 1e-6:
        return f"{signed(value, bounds, 1)}%"
    return f"{value:+,.{places}f}%".replace("-", MINUS)


def signed(value: float, bounds: Sequence[float] = (), digits: int = 3) -> str:
    """A signed difference, with `digits` significant digits unless one of `bounds` is too close."""
    if value == 0:
        return "0"
    if abs(value) >= _LARGEST_ROUNDED:
        return ("+" if value > 0 else "") + number(value, digits)
    exponent = _exponent(value)
    fewest = digits - 1 - exponent
    if abs(value) < _LARGEST_PLAIN:
        fewest = max(0, fewest)  # whole digits are always written out
    places = _places(value, bounds, range(fewest, _MOST_DIGITS - exponent))
    return ("+" if value > 0 else "") + number(value, places + 1 + exponent)


def fixed(value: float, bounds: Sequence[float], uncertainty: float) -> str | None:
    """A signed figure with the decimals that show two digits of `uncertainty`; None at odd sizes."""
    if not 1e-6 < uncertainty < _LARGEST_PLAIN or not 1e-9 < abs(value) < _LARGEST_PLAIN:
        return None
    places = _places(value, bounds, range(max(0, 1 - _exponent(uncertainty)), _MOST_DIGITS + 1))
    return f"{value:+,.{places}f}".replace("-", MINUS)


def probability(value: float, alpha: float) -> str:
    """A p-value, which must not round onto `alpha`."""
    if value < min(0.001, alpha):
        return f"below {exact(min(0.001, alpha))}"
    return "above 0.999" if value > 0.999 else signed(value, [alpha], 2).lstrip("+")


def level_text(level: float) -> str:
    """A confidence level, with two digits of what it leaves out: 90%, 97.9%, 99.992%."""
    places = max(1, 1 - _exponent(max(100 * (1 - level), 10**-_MOST_DIGITS)))
    return f"{exact(round(100 * level, places))}%"


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def _places(value: float, bounds: Sequence[float], choices: range) -> int:
    """The fewest decimal places that leave `value` on its own side of 0 and of every bound."""

    def sides(figure: float) -> list[int]:
        return [(figure > bound) - (figure < bound) for bound in (0, *bounds)]

    true_sides = sides(round(value, choices[-1]))
    return next(places for places in choices if sides(round(value, places)) == true_sides)
