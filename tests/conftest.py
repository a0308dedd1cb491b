import pytest
from hypothesis import HealthCheck, settings

from gpu_ising.runs import progress
from tests.launch_shapes import SHAPES, SLOW_SHAPES, shaped_backend
from tests.workstation import workstation  # noqa: F401

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--backend",
        choices=list(SHAPES),
        default="cpu",
        help="what the tests marked `kernels` compare with the NumPy reference",
    )


def pytest_generate_tests(metafunc):
    if "kernel_backend" in metafunc.fixturenames:
        shapes = [
            pytest.param(name, marks=pytest.mark.slow if name in SLOW_SHAPES else ())
            for name in SHAPES[metafunc.config.getoption("--backend")]
        ]
        metafunc.parametrize("kernel_backend", shapes, indirect=True, scope="module")


@pytest.fixture(scope="module")
def kernel_backend(request):
    """A backend that runs the kernels, once for each launch shape."""
    return shaped_backend(request.config.getoption("--backend"), request.param)


@pytest.fixture(autouse=True)
def no_forecast_by_the_clock(monkeypatch):
    """Its trials make steps, which a test on a slow machine would count as the run's."""
    monkeypatch.setattr(progress, "_FIRST_LINE_SECONDS", float("inf"))
