import pytest
from hypothesis import HealthCheck, settings

from ogive import _core
from ogive.arrays import kernels, small

pytest.register_assert_rewrite("tests.helpers")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=1500)
settings.load_profile("seeded")


@pytest.fixture(params=kernels.supported_isas())
def isa(request):
    """Runs the test on each build that this machine supports."""
    _core.use(request.param)
    small.forget()
    yield request.param
    _core.use(kernels.ISA)
    small.forget()
