"""When each model came out."""

import pandas as pd

from evalbook.errors import unknown
from evalbook.study.spec import Spec

MIN_DAYS = 180  # dates closer together than this are taken for the days of one evaluation


def release_dates(spec: Spec, scores: pd.DataFrame) -> pd.Series:
    """Each model's date as the study states it, or else its first `date` in the scores."""
    dates = {**spec.scaling.released, **spec.contamination.released, **spec.released}
    for name in dates:
        if name not in scores["model"].cat.categories:
            raise unknown("model under `released`", name, scores["model"].cat.categories)
    if "date" in scores:
        first = scores["date"].groupby(scores["model"]).min().dropna()
        if len(first) and (first.max() - first.min()).days >= MIN_DAYS:
            dates = first.dt.date.to_dict() | dates
    return pd.to_datetime(pd.Series(dates, dtype=object))
