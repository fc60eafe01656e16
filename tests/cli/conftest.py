import pytest

from support.studies import Study


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """On a slow machine, "Still working..." would fail every test that expects nothing on standard error."""
    monkeypatch.setattr("heldout.cli.output.SILENCE_S", 600)


@pytest.fixture
def study(tmp_path):
    return Study.create(tmp_path / "study")


@pytest.fixture
def frozen(study):
    study("freeze", expect=0)
    return study


@pytest.fixture(scope="session")
def finished_once(tmp_path_factory):
    study = Study.create(tmp_path_factory.mktemp("finished"))
    for command in ("pilot", "freeze", "run"):
        study(command, expect=0)
    return study


@pytest.fixture
def finished(finished_once, tmp_path):
    """A study that was piloted, frozen and run, and passed."""
    return finished_once.copy(tmp_path / "study")


@pytest.fixture(scope="session")
def unfinished_once(tmp_path_factory):
    study = Study.create(tmp_path_factory.mktemp("unfinished"))
    study("freeze", expect=0)
    study.trigger("crash", 3)
    study("run", expect=3)
    return study


@pytest.fixture
def unfinished(unfinished_once, tmp_path):
    """A study whose third run crashed, so that it is not sealed."""
    return unfinished_once.copy(tmp_path / "study")
