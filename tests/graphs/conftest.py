import pytest
from trees import Files


@pytest.fixture
def disk(tmp_path, tosa_jit):
    """Checks and runs graphs that are given as JSON trees, text or bytes."""
    return Files(tmp_path)
