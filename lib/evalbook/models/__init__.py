"""Models behind one small interface, so that no pillar knows which kind it has."""

from evalbook.models.dataset import Dataset, take
from evalbook.models.interface import Predictor, answered, score_test
from evalbook.models.specs import ModelSpec

__all__ = ["Dataset", "ModelSpec", "Predictor", "answered", "score_test", "take"]
