import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pytest
from edgeseg.cli.main import main
from hypothesis import HealthCheck, settings

from edgeseg.synthetic.examples import example_interior, example_scan, example_tile

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the real command line in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["edgeseg", *map(str, arguments)])
        with (
            redirect_stdout(io.StringIO()) as out,
            redirect_stderr(io.StringIO()) as err,
            pytest.raises(SystemExit) as stop,
        ):
            main()
        assert (stop.value.code or 0) == status, err.getvalue()
        return Result(status, out.getvalue(), err.getvalue())

    return run


@pytest.fixture(scope="session")
def scan():
    return example_scan(40_000, noise=0.1)


@pytest.fixture(scope="session")
def tile():
    return example_tile(160, 4)


@pytest.fixture(scope="session")
def room():
    return example_interior()


@pytest.fixture
def open3d():
    from edgeseg.errors import EdgesegError
    from edgeseg.io.open3d_loader import import_open3d

    try:
        return import_open3d()
    except EdgesegError as error:
        pytest.skip(str(error))
