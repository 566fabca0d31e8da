import pytest

from support.neovim import Neovim


@pytest.fixture(params=["0.10", "0.12"])
def version(request):
    return request.param


@pytest.fixture
def nvim(version, sandbox):
    sandbox.configure(f'model = "test"\nbase_url = "{sandbox.model.url}"\n')
    made = Neovim(version, sandbox)
    try:
        yield made
        assert made.errors() == []
    finally:
        made.close()
