"""Whatever the guards prove or simplify about sizes must hold for every value of those sizes."""

import itertools
import random

from halyard_compile.guards.expressions import Facts, Size

LIMITS = [(0, 6), (0, 6), (-3, 3)]
POINTS = list(itertools.product(*(range(low, high + 1) for low, high in LIMITS)))[::3]


def truncate(dividend, divisor):
    return int(dividend / divisor)


def evaluate(size, values):
    functions = {
        "min": min,
        "max": max,
        "floor": lambda a, b: a // b,
        "truncate": truncate,
        "select": lambda condition, a, b: a if condition else b,
        "natural": lambda a: int(a >= 0),
        "zero": lambda a: int(a == 0),
    }
    total = 0
    for product, term in size.terms.items():
        for atom in product:
            if atom not in values:
                values[atom] = functions[atom.kind](*(evaluate(x, values) for x in atom.arguments))
            term *= values[atom]
        total += term
    return total


def generate(rng, facts, unknowns, depth):
    """An expression, and its value at each point as plain arithmetic gives it."""
    if depth == 0:
        which, number = rng.randrange(4), rng.randint(-2, 5)
        if which == 3:
            return Size(number), [number] * len(POINTS)
        return Size({(unknowns[which],): 1}), [point[which] for point in POINTS]
    (a, left), (b, right) = (generate(rng, facts, unknowns, rng.randrange(depth)) for _ in "ab")
    step = rng.randint(1, 3)
    make, compute = rng.choice(
        [
            (lambda: a + b, lambda x, y: x + y),
            (lambda: a - b, lambda x, y: x - y),
            (lambda: a * b, lambda x, y: x * y),
            (lambda: a * step, lambda x, _: x * step),
            (lambda: facts.minimum(a, b), min),
            (lambda: facts.maximum(a, b), max),
            (lambda: facts.divide(a, Size(step)), lambda x, _: x // step),
            (lambda: facts.divide(a, Size(step), floors=False), lambda x, _: truncate(x, step)),
            (
                lambda: facts.select(facts.at_most(a, b), b, a + 1),
                lambda x, y: y if x <= y else x + 1,
            ),
            (lambda: facts.select(facts.at_most(a + 1, b), a, b), min),
            (lambda: facts.negation(facts.at_most(a, b)), lambda x, y: int(x > y)),
            (
                lambda: facts.either(facts.at_most(a, b), facts.at_most(a, Size(step))),
                lambda x, y: int(x <= max(y, step)),
            ),
            (lambda: facts.equal(a, b), lambda x, y: int(x == y)),
        ]
    )
    return make(), list(map(compute, left, right))


def test_simplified_expressions_and_proofs_are_true():
    for seed in range(400):
        rng, facts = random.Random(seed), Facts()
        unknowns = [facts.unknown(each, is_early=True, is_data=False) for each in LIMITS]
        size, expected = generate(rng, facts, unknowns, 5)
        (a, left), (b, right) = (generate(rng, facts, unknowns, 2) for _ in "ab")
        holds = [x == y if seed % 2 else x <= y for x, y in zip(left, right, strict=True)]
        facts.assume(facts.equal(a, b) if seed % 2 else facts.at_most(a, b))
        size = facts.simplify(size)
        (low, high), is_natural = facts.bounds(size), facts.is_natural(size)
        for point, value in itertools.compress(zip(POINTS, expected, strict=True), holds):
            assert evaluate(size, dict(zip(unknowns, point, strict=True))) == value, seed
            assert low <= value <= high and (value >= 0 or not is_natural), seed
