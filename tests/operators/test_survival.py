import numpy as np
import pytest

from jaxga import Real
from jaxga.operators.survival import Best, ReplaceWorst
from tests.support import KEY, population

PARENTS = [2, np.nan, 0, 3, 1]


def survivors(survival, parents, children):
    return sorted(survival(KEY, Real(0, 1), population(parents), population(children)).tolist())


@pytest.mark.parametrize(
    ("count", "kept"), [(1, [0, 2, 3, 4]), (2, [0, 2, 4]), (4, [2]), (5, [])], ids=str
)
def test_replace_worst_admits_every_child_and_drops_nan_first(count, kept):
    assert survivors(ReplaceWorst(), PARENTS, [99] * count) == [*kept, *range(5, 5 + count)]


@pytest.mark.parametrize(
    ("children", "kept"),
    [
        ([9], [0, 2, 3, 4, 5]),
        ([-np.nan, 1.5, 9], [0, 2, 3, 4, 6]),
        ([-1, -2, -3, -4, -5, -6], [6, 7, 8, 9, 10]),
    ],
)
def test_best_keeps_the_best_of_both(children, kept):
    assert survivors(Best(), PARENTS, children) == kept


def test_children_win_ties():
    assert survivors(Best(), [1, 1], [1, 1]) == [2, 3]
