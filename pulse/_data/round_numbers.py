"""How round a number is. The units are the powers of ten and their halves: 100, 50, 10, 5, 1, 0.5 and so on."""

import math
import sys
from collections.abc import Iterator
from decimal import Context, Decimal

FLOAT_DIGITS = 17
LARGEST_FLOAT = int(sys.float_info.max)


def roundest(near: float, below: float, above: float) -> float:
    """The multiple of the largest unit in (below, above]. Of several, the closest to `near`, which lies there too."""
    if below < 0 <= above:
        return 0.0
    numerator, denominator = float(near).as_integer_ratio()  # exact, and far faster than a `Fraction`
    for size, divisor in _units(max(abs(below), abs(above))):
        count = numerator * divisor // (denominator * size)
        multiples = [
            each * size / divisor for each in (count, count + 1) if abs(each * size) <= LARGEST_FLOAT * divisor
        ]
        inside = [number for number in multiples if below < number <= above]
        if inside:
            return min(inside, key=lambda number: abs(number - near))
    return near


def unit_of(number: float) -> float:
    """The largest unit that divides it, as it is printed."""
    if number == 0:
        return math.inf
    _, digits, exponent = Decimal(repr(float(number))).normalize(Context(FLOAT_DIGITS)).as_tuple()
    return float(f"{5 if digits[-1] == 5 else 1}e{exponent}")


def _units(size: float) -> Iterator[tuple[int, int]]:
    """From that of the first digit to that of the last one that a float holds, each as a size and its divisor."""
    first = math.floor(math.log10(size))
    for power in range(first, first - FLOAT_DIGITS, -1):
        yield from ((digit * 10 ** max(power, 0), 10 ** max(-power, 0)) for digit in (5, 1))
