import pytest

from qvalidate import ukb
from tests.ukb.invented import write_export


@pytest.fixture
def export(tmp_path):
    """Write invented participants, each given by how they differ from a healthy man of 55."""
    return lambda *people, **how: write_export(tmp_path, people or [{}], **how)


@pytest.fixture
def derive(export):
    return lambda *people, layout="names", **options: ukb.derive(
        export(*people, layout=layout), **options
    )
