import gc
import os
from pathlib import Path

import pytest

gc.set_threshold(500_000)


@pytest.fixture(scope="session")
def vectors():
    """The folder of answers from outside implementations."""
    folder = os.environ.get("MASKC_VECTORS")
    if not folder:
        pytest.skip("set MASKC_VECTORS to the folder of outside vectors")
    return Path(folder)
