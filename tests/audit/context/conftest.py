import pytest

from support.talk import scripted_model


@pytest.fixture(autouse=True)
def _traced_here(in_process):
    pass


@pytest.fixture(scope="package")
def ask():
    with scripted_model() as ask:
        yield ask
