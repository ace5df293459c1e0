"""Views and polynomials beside NumPy, on seeded random cases."""

import random
from math import prod

import numpy as np
from halyard_compile.routing.polynomials import divide, substitute, unknown
from halyard_compile.routing.views import View, compose, dense, invert, merge


def positions(view, sizes=()):
    def number(size):
        return substitute(size, lambda index: sizes[index])

    result = np.array(number(view.offset))
    for extent, stride in view.factors:
        result = np.add.outer(result, np.arange(number(extent)) * number(stride))
    return result.reshape([number(extent) for extent in view.shape])


def random_view(rng, primes):
    """A transposed and perhaps sliced view of a tensor with so many elements."""
    primes = rng.sample(primes, len(primes))
    cuts = sorted(rng.choices(range(len(primes) + 1), k=2))
    shape = [prod(primes[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    view = dense(None, shape).permute(rng.sample(range(3), 3))
    if rng.random() < 0.4 and isinstance(view.shape[0], int) and view.shape[0] > 2:
        ((extent, stride),) = view.axes[0]
        start, step = rng.randrange(extent), rng.choice([1, 2])
        axis = merge([(len(range(start, extent, step)), stride * step)])
        return View(None, (axis, *view.axes[1:]), start * stride), False
    return view, True


def test_composition_is_right_whenever_it_is_given():
    rng, given = random.Random(1), 0
    for _ in range(3000):
        primes = rng.choices([2, 2, 3, 5, unknown(0), unknown(1) + 1], k=4)
        (inner, is_whole), (outer, _) = random_view(rng, primes), random_view(rng, primes)
        if is_whole and (both := compose(outer, inner)) is not None:
            given += 1
            sizes = rng.choices([1, 2, 3, 7], k=2)
            expected = positions(inner, sizes).reshape(-1)[positions(outer, sizes)]
            assert np.array_equal(positions(both, sizes), expected), (outer, inner)
    assert given > 1000


def test_only_a_view_of_every_element_has_an_inverse():
    rng = random.Random(2)
    for _ in range(500):
        primes = rng.choices([2, 3, 5], k=4)
        view, _ = random_view(rng, primes)
        inverse = invert(view, [prod(primes)], None)
        assert (inverse is not None) == (prod(view.shape) == prod(primes))
        if inverse is not None:
            restored = positions(view).reshape(-1)[positions(inverse)]
            assert np.array_equal(restored, np.arange(prod(primes)))


def test_division_is_exact_or_refused():
    past, new = unknown(0), unknown(1)
    assert divide((past + new) * 64 * new, (past + new) * 2) == 32 * new
    assert divide(past * new + 1, new) is None
    assert divide(3 * new, 2) is None
