import pytest

from support.solving import ENGINES, installed


@pytest.fixture(params=ENGINES)
def engine(request):
    return installed(request.param)
