import json
from pathlib import Path

import jsonschema
import pytest

from heldout_reports import render, report_schema
from support.report_inputs import awkward_input, listed, make_input, make_round

PUBLISHED = json.loads((Path(__file__).parents[2] / "docs/report.schema.json").read_text(encoding="utf-8"))


def json_of(report):
    ((name, text),) = render(report, "json").items()
    assert name == "REPORT3.json"
    form = json.loads(text, parse_constant=pytest.fail)
    jsonschema.validate(form, PUBLISHED)
    return form


def test_the_published_schema_is_current():
    assert report_schema() == PUBLISHED


def test_the_schema_rejects_a_wrong_report(study):
    form = json_of(study)
    del form["hypotheses"][0]["scenarios"][0]["interval"]
    with pytest.raises(jsonschema.ValidationError, match="interval"):
        jsonschema.validate(form, PUBLISHED)


def test_figures_are_unrounded_and_pairs_keep_the_plans_order():
    report = make_input(make_round(), listed(old=[2455, 4910, 9820], new=[2530, 5060, 10120]))
    form, registration = json_of(report), report.current.attempt.registration
    top = {"format": 1, "round": 3, "attempt": 1, "digest": registration.digest, "verdict": "FAIL"}
    assert list(form.items())[:5] == list(top.items())
    (hypothesis,) = form["hypotheses"]
    assert hypothesis.items() >= {"id": "H1", "verdict": "FAIL", "reason": "refuted"}.items()
    (scenario,) = hypothesis["scenarios"]
    change = pytest.approx(100 * 75 / 2455, rel=1e-12)
    expected = {
        "scenario": "local",
        "verdict": "FAIL",
        "reason": "refuted",
        "n": 3,
        "level": 0.9,
        "p_value": 1,
    }
    expected |= {"estimate": change, "interval": [change, change], "worst": change}
    expected |= {"wins": 0, "ties": 0, "losses": 3}
    assert {key: scenario[key] for key in expected} == expected
    assert tuple(pair["seed"] for pair in scenario["pairs"]) == registration.seeds["local"]
    assert (scenario["pairs"][0]["baseline"], scenario["pairs"][0]["candidate"]) == (2455, 2530)


def test_what_does_not_exist_is_null():
    form = json_of(make_input(make_round(), listed(old=[1, 2, 3], new=[1, "crash", 3])))
    scenario = form["hypotheses"][0]["scenarios"][0]
    assert (form["verdict"], form["seal"], form["missing_runs"]) == ("INCOMPLETE", None, 1)
    assert (scenario["estimate"], scenario["interval"], scenario["pairs"][1]["candidate"]) == (
        None,
        None,
        None,
    )


def test_a_registration_has_claims_but_no_verdict():
    form = json_of(make_input(make_round()))
    (hypothesis,) = form["hypotheses"]
    assert (form["verdict"], hypothesis["verdict"], hypothesis["scenarios"][0]["n"]) == (None, None, 3)
    assert (hypothesis["claim"], hypothesis["criterion"]["margin"]) == ("It helps.", 2)


def test_text_is_not_escaped_and_earlier_attempts_are_listed():
    form = json_of(awkward_input("a|<b> é"))
    assert (form["title"], form["attempt"]) == ("a|<b> é", 2)
    assert [earlier["attempt"] for earlier in form["earlier_attempts"]] == [1]
