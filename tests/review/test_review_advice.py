"""An error keeps its way out for the command line apart from its cause, and the page tells the cause alone."""

import pickle
from copy import copy

from bladderwall.errors import QuestionError, ScanError
from bladderwall.vocabulary import Cause


def test_advice_stays_apart_on_its_way_from_a_worker():
    error = pickle.loads(pickle.dumps(ScanError("it is slow", Cause.STALLED, advice="raise --timeout")))
    assert (error.message, error.advice, error.cause) == ("it is slow", "raise --timeout", Cause.STALLED)
    assert str(error) == "it is slow: raise --timeout"
    assert str(copy(QuestionError("Is it?"))) == "Is it? If so, pass sure=True"
