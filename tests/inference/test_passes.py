from itertools import combinations

import numpy as np
import pytest

from evalbook.inference.trials import all_pass, pass_at


@pytest.mark.parametrize("k", [1, 2, 5, 6])
def test_the_estimates_are_shares_of_all_subsets_of_the_trials(k):
    subsets = [list(combinations([1] * passed + [0] * (6 - passed), k)) for passed in range(7)]
    assert pass_at(6, range(7), k) == pytest.approx([np.mean(np.any(each, axis=1)) for each in subsets])
    assert all_pass(6, range(7), k) == pytest.approx([np.mean(np.all(each, axis=1)) for each in subsets])


def test_too_few_trials_give_no_estimate():
    assert np.isnan(pass_at([2, 3], [1, 1], 3)).tolist() == [True, False]
