import pytest

from support.report_inputs import study_input


@pytest.fixture(scope="session")
def study():
    return study_input()
