import pytest

from support.hosts import Host
from support.needs import need_program
from support.s3 import s3_server


@pytest.fixture
def host(tmp_path):
    """Gives the machine of a name, with a store of its own."""
    return lambda name, **options: Host(tmp_path / name, **options)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "archive"


@pytest.fixture(scope="session")
def bucket():
    with s3_server(need_program("weed")) as bucket:
        yield bucket


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow)])
def destination(request, folder, tmp_path):
    """An empty archive on each kind of file system."""
    if request.param == "folder":
        return str(folder)
    return request.getfixturevalue("bucket").url(tmp_path.name)
