from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def vectors():
    """Random people in range, with the risks that ClinRisk's own compiled code gives them."""

    def read(model):
        path = Path(__file__).parent / "vectors" / f"{model}_vectors.csv"
        return pd.read_csv(path)

    return read
