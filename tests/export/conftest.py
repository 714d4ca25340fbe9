import os
from functools import partial

import pytest

from tests.export.engines import (
    LANGUAGES,
    postgres_programs,
    postgres_server,
    run_export,
)


@pytest.fixture(scope="session")
def postgres():
    if not (programs := postgres_programs()) or os.name != "posix":
        pytest.skip("PostgreSQL's server is not installed, or has no sockets here")
    with postgres_server(programs) as connection:
        yield connection


@pytest.fixture(params=LANGUAGES)
def language(request):
    return request.param


@pytest.fixture
def exported(language, request, tmp_path):
    """(model, frame) -> what the model's export gives for the frame."""
    server = request.getfixturevalue("postgres") if language == "postgres" else None
    return partial(run_export, language=language, folder=tmp_path, postgres=server)
