import os

import pytest
from ranks import Ranks


@pytest.fixture(scope="module")
def ranks():
    here = os.path.dirname(__file__)
    files = os.environ["EIGENPORT_MPI_FILES"].split(":")
    modules = "binding.py", "cases.py", "../../bindings/python/eigenport/_library.py"
    with Ranks(*files, *(f"{here}/{module}" for module in modules)) as ranks:
        ranks.emulated = next(ranks.bin.glob("*emulated*"), None)
        ranks.engines = ["ELPA"] * (os.environ["EIGENPORT_HAS_ELPA"] == "true") + ["ScaLAPACK"]
        yield ranks
