"""Formatting numbers as JavaScript does, for templates, families and JSON files."""

import math


def number_text(number: int | float) -> str:
    """Prints a number as ECMAScript's Number::toString does."""
    if isinstance(number, int):
        return str(number)
    if not math.isfinite(number):
        return "NaN" if number != number else "Infinity" if number > 0 else "-Infinity"
    if number == 0:
        return "0"
    mantissa, _, exponent = repr(abs(number)).partition("e")
    if not exponent:
        text = mantissa.removesuffix(".0")
    elif 0 < int(exponent) < 21:
        text = mantissa.replace(".", "").ljust(int(exponent) + 1, "0")
    elif -7 < int(exponent) < 0:
        text = "0." + "0" * (-int(exponent) - 1) + mantissa.replace(".", "")
    else:
        text = f"{mantissa}e{int(exponent):+}"
    return "-" + text if number < 0 else text


def float_text(number: float) -> str:
    """The same, but a whole number keeps `.0`."""
    return f"{number:.1f}" if number.is_integer() and abs(number) < 1e21 else number_text(number)
