import pytest

from fuzz.targets import SEEDS, TARGETS


@pytest.mark.parametrize("path", sorted(SEEDS.glob("*/*")), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_seeds_and_what_fuzzing_has_found(path):
    TARGETS[path.parent.name](path.read_bytes())
