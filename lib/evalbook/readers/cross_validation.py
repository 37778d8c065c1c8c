"""What scikit-learn's `cross_validate` and `cv_results_` hold, as tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def _is_one_model(given: Any) -> bool:
    """Whether it is one output of `cross_validate`, as a dict or a DataFrame."""
    names = list(given) if isinstance(given, Mapping | pd.DataFrame) else []
    timed = all(
        str(name).startswith(("test_", "train_", "fit_", "score_", "estimator", "indices")) for name in names
    )
    return timed and "fit_time" in names


def _folds(one: Any) -> pd.DataFrame:
    kept = {name: np.asarray(one[name]) for name in one if name not in ("estimator", "indices", "score_time")}
    return pd.DataFrame(kept).rename_axis("fold").reset_index()


def as_table(given: Any) -> Any:
    """`cv_results_`, or `cross_validate`'s outputs by the models' names, as a DataFrame. All else is left as it is."""
    if isinstance(given, pd.DataFrame):
        if _is_one_model(given) and given.index.nlevels == 2:  # `pd.concat` of a dict
            return as_table(dict(list(given.groupby(level=0, sort=False))))
        if "params" not in given or not any(str(name).startswith("split0_test_") for name in given):
            return given
    elif not isinstance(given, Mapping):
        return given
    elif _is_one_model(given):
        return as_table({"model": given})
    elif given and "results" not in given and all(map(_is_one_model, given.values())):
        return pd.concat(
            [_folds(one).assign(model=str(name)) for name, one in given.items()], ignore_index=True
        )
    elif "params" not in given or not any(str(name).startswith("split0_test_") for name in given):
        return given
    table = pd.DataFrame({name: list(given[name]) for name in given if not str(name).startswith("param_")})
    names = [
        ", ".join(f"{key.rpartition('__')[2]}={' '.join(str(value).split())}" for key, value in each.items())
        if isinstance(each, Mapping)
        else str(each)
        for each in table["params"]
    ]
    table = table.assign(
        params=names if len(set(names)) == table["params"].map(str).nunique() else table["params"].map(str)
    )
    if "iter" in table:  # successive halving: only the last round's candidates saw the same data
        table = table[table["iter"] == table["iter"].max()].drop(columns=["iter", "n_resources"])
    return table.drop_duplicates("params").rename(columns={"params": "params" if "model" in table else "model"})
