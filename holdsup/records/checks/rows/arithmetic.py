"""Arithmetic on whole columns that goes by the decimals as written, so that 0.8 - 0.7 is not above 0.1.

A short column is worked in fractions. A long one is worked in floats with a bound on their rounding error, and a
result is then the shortest decimal within that bound.
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from holdsup.records.text.expression import as_written

MAX_EXACT_ROWS = 1000
ROUNDING = 2.0**-53  # the relative error of one operation in floats
MAX_DIGITS = 17


class Numbers(NamedTuple):
    """A number for each row."""

    values: np.ndarray  # floats, or fractions; 0 where it is missing
    missing: np.ndarray
    error: np.ndarray | None = None  # of floats that were computed; None for those that were read, and for fractions

    @classmethod
    def read(cls, floats: np.ndarray) -> "Numbers":
        """Take a column's floats. NaN and infinity are missing."""
        missing = ~np.isfinite(floats)
        return cls(np.where(missing, 0.0, floats), missing)

    @property
    def are_fractions(self) -> bool:
        """Whether the values are exact."""
        return self.values.dtype == object

    def for_arithmetic(self) -> "Numbers":
        """Return the numbers as fractions if they are few, and else with their error."""
        if self.are_fractions or self.error is not None:
            return self
        if len(self.values) <= MAX_EXACT_ROWS:
            return self._replace(values=np.array(list(map(as_written, self.values.tolist())), dtype=object))
        return self._replace(error=ROUNDING * np.abs(self.values))

    def at(self, index: int) -> Fraction:
        """Return the value of one row."""
        if self.error is None:
            return as_written(self.values[index] if self.are_fractions else float(self.values[index]))
        return shortest_decimal(float(self.values[index]), float(self.error[index]))

    def mean(self) -> Fraction | None:
        """Return the mean of all rows, or None if it overflows."""
        numbers = self.for_arithmetic()
        count = len(numbers.values)
        if numbers.error is None:
            return numbers.values.sum() / count
        try:
            mean = math.fsum(numbers.values.tolist()) / count
        except OverflowError:
            return None
        return shortest_decimal(mean, float(numbers.error.mean()) + 2 * ROUNDING * abs(mean))


def shortest_decimal(value: float, error: float) -> Fraction:
    """Return the decimal with the fewest digits that lies within `error` of a value."""
    candidates = [0.0, *(float(f"{value:.{digits}g}") for digits in range(1, MAX_DIGITS + 1))]
    return as_written(next(candidate for candidate in candidates if abs(candidate - value) <= error))


def calculate(function: Callable[..., Any], operands: list[Numbers]) -> Numbers:
    """Apply an operator to columns. A row is missing if an operand is, or if it has no finite result."""
    if len(operands) == 1:  # a sign, or abs(), rounds nothing
        return operands[0]._replace(values=function(operands[0].values))
    left, right = (operand.for_arithmetic() for operand in operands)
    missing = left.missing | right.missing
    if function is operator.truediv:
        missing = missing | (np.abs(right.values) <= (0 if right.error is None else right.error))
        right = right._replace(values=np.where(missing, 1, right.values))
    with np.errstate(all="ignore"):
        values = function(left.values, right.values)
        if left.error is None or right.error is None:
            missing = missing | (np.abs(values) > np.finfo(float).max).astype(bool)
            values[missing] = Fraction(0)
            return Numbers(values, missing)
        if function is operator.mul:
            error = left.error * np.abs(right.values) + right.error * (np.abs(left.values) + left.error)
        elif function is operator.truediv:
            error = (left.error + np.abs(values) * right.error) / (np.abs(right.values) - right.error)
        else:
            error = left.error + right.error
        error = error + ROUNDING * np.abs(values)
    missing = missing | ~np.isfinite(error)
    return Numbers(np.where(missing, 0.0, values), missing, np.where(missing, 0.0, error))


def compare(function: Callable[[Any, Any], Any], left: Numbers, right: Numbers) -> np.ndarray:
    """Compare two columns row by row. Floats that are equal but for their rounding error are equal."""
    if any(side.are_fractions or side.error is not None for side in (left, right)):
        left = left.for_arithmetic()
        right = right.for_arithmetic()
    if left.error is None or right.error is None:
        return function(left.values, right.values).astype(bool)
    difference = left.values - right.values
    return function(np.where(np.abs(difference) <= left.error + right.error, 0.0, difference), 0.0)
