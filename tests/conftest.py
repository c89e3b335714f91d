import io
import os
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from stratascan.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which are not part of the repository."""
    folder = os.environ.get("STRATASCAN_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("STRATASCAN_DATA does not name a folder of real data")
    return Path(folder)


@pytest.fixture(scope="session")
def cli():
    """Runs the command line in this process."""

    def run(*arguments):
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as exit:
            main(list(map(str, arguments)))
        return SimpleNamespace(status=exit.value.code, out=out.getvalue(), err=err.getvalue())

    return run
