"""An error keeps its way out for the command line apart from its cause, and the page tells the cause alone."""

import pickle
from copy import copy
from dataclasses import replace

from made_up_results import add_scan

from bladderwall import Results
from bladderwall.errors import QuestionError, ScanError
from bladderwall.results.records import Outcome
from bladderwall.review.scan_views import detail
from bladderwall.vocabulary import Cause


def test_advice_stays_apart_on_its_way_from_a_worker():
    error = pickle.loads(pickle.dumps(ScanError("it is slow", Cause.STALLED, advice="raise --timeout")))
    assert (error.message, error.advice, error.cause) == ("it is slow", "raise --timeout", Cause.STALLED)
    assert str(error) == "it is slow: raise --timeout"
    assert str(copy(QuestionError("Is it?"))) == "Is it? If so, pass sure=True"


def test_the_page_tells_a_stored_failure_without_its_advice_and_the_table_with_it(tmp_path):
    with Results(tmp_path, create=True) as results:
        failure = Outcome.of_error(ScanError("it is slow", Cause.STALLED, advice="raise --timeout"))
        scan = results.save(replace(add_scan(results, "a --b.png"), automatic=failure))
        assert detail(results, results.scan(scan.id))["message"] == "a --b.png: it is slow"
        assert results.table("files")[0]["message"] == "it is slow: raise --timeout"
