"""Three toy classifiers of the made-up reviews."""

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline


def word_pairs() -> Pipeline:
    """Sees 'not good' as one thing, and cannot read a misspelt word."""
    return make_pipeline(CountVectorizer(ngram_range=(1, 2), min_df=3), SGDClassifier(max_iter=20, tol=None))


def single_words() -> Pipeline:
    return make_pipeline(CountVectorizer(), MultinomialNB())


def keywords(texts: list[str]) -> list[str]:
    """Needs no training, and forgives most typos."""
    starts = ("goo", "gre", "won", "ood", "eat", "ful")
    return ["pos" if any(start in text for start in starts) else "neg" for text in texts]
