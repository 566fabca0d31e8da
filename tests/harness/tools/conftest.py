import pytest

from support.tools import Bench


@pytest.fixture
def bench(tmp_path):
    (tmp_path / "project").mkdir()
    made = Bench(tmp_path / "project")
    yield made
    made.workspace.close()
