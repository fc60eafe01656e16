import pytest

from support.report_inputs import every_kind_input, study_input


@pytest.fixture(scope="session")
def study():
    return study_input()


@pytest.fixture(scope="session")
def every_kind():
    return every_kind_input()
