import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from offlabel_core.victims.opening import open_oracle
from offlabel_core.victims.oracle import Oracle
from offlabel_core.victims.query_cache import VictimChangedError

TEXTS = ["good film", "bad film"]


def test_open_oracle_with_refitted_estimator_raises_although_answers_are_equal(tmp_path):
    def open_fitted_model(inverse_regularization):
        vectorizer = TfidfVectorizer(preprocessor=lambda text: text.lower())
        model = make_pipeline(vectorizer, LogisticRegression(C=inverse_regularization))
        return open_oracle(Oracle(model.fit(TEXTS, [1, 0]).predict), tmp_path)

    assert open_fitted_model(8)(TEXTS).tolist() == [1, 0]
    assert open_fitted_model(8)(TEXTS).tolist() == [1, 0]
    with pytest.raises(VictimChangedError, match="the fitted estimator differs"):
        open_fitted_model(10)
