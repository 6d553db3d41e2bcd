"""An integer power refuses a negative exponent only where `where` lets it through."""

import numpy as np
import pytest

import arrayd

EXPONENTS = np.array([3, -2, 0, -1, 2])
BASES = np.arange(2, 12).reshape(2, 5)


@pytest.mark.parametrize(
    ("base", "exponent", "mask", "options"),
    [
        (BASES, EXPONENTS, EXPONENTS >= 0, {}),
        (BASES.astype(np.uint8), EXPONENTS.astype(np.int8), EXPONENTS > 0, {}),
        (BASES > 4, EXPONENTS, EXPONENTS >= 0, {}),
        (BASES, EXPONENTS[:2, None], np.array([[True], [False]]), {}),
        (BASES, EXPONENTS, EXPONENTS >= 0, {"dtype": np.int8}),
        (2, EXPONENTS, EXPONENTS >= 0, {}),
        (BASES.astype(np.int8), -1, np.zeros(5, bool), {}),
        (BASES, np.int8(-1), False, {}),
    ],
)
def test_skipped_exponents_may_be_negative(base, exponent, mask, options):
    expected = np.power(base, exponent, where=mask, out=np.full((2, 5), 77), **options)
    operands = [arrayd.asarray(x) if isinstance(x, np.ndarray) else x for x in (base, exponent)]

    written = arrayd.power(*operands, where=mask, out=arrayd.full((2, 5), 77), **options)
    fresh = arrayd.power(*operands, where=mask, out=None, **options)

    np.testing.assert_array_equal(written.get(), expected)
    assert fresh.dtype == np.power(base, exponent, where=mask, out=None, **options).dtype


@pytest.mark.parametrize("exponent", [EXPONENTS, -1])
def test_a_negative_exponent_that_is_not_skipped_is_refused(exponent):
    with pytest.raises(ValueError, match="negative integer powers"):
        arrayd.power(arrayd.asarray(BASES), exponent, where=EXPONENTS != 0, out=None).get()
