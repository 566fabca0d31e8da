"""The tests in this folder start the installed command on Windows. They are skipped on other systems."""

import pytest

from support.systems import IS_WINDOWS


@pytest.fixture(autouse=True)
def on_windows(request):
    if not IS_WINDOWS:
        pytest.skip("needs Windows")
    request.getfixturevalue("sandbox").has_own_processes = True
