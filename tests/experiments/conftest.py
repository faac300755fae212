import pytest

import archspec


@pytest.fixture
def sweep(train, tiny, photos, tmp_path):
    """A brief sweep into one folder. Through `train`, its runs go without their figures."""

    def run(params=None, specs=tiny, data=photos, out=tmp_path / "sweep", **options):
        options = {"epochs": 1, "batch_size": 8, "device": "cpu", "precision": "fp32"} | options
        return archspec.sweep(specs, params, data=data, out=out, quiet=True, **options)

    return run
