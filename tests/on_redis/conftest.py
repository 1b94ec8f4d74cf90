import pytest

from support.redis_server import serving


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def server(shared_server, in_process):
    """An empty server, for programs that are traced in the test's own process."""
    with shared_server.client() as client:
        client.flushall()
    return shared_server


@pytest.fixture
def db(server):
    with server.client(decode_responses=True) as client:
        yield client


@pytest.fixture
def on_redis(project, tmp_path):
    """A project whose programs find a server of their own at REDIS_URL."""
    with serving(tmp_path) as project.server:
        project.env["REDIS_URL"] = project.server.url
        yield project
