import halyard
import pytest

pytest.register_assert_rewrite("programs")


@pytest.fixture(scope="session")
def device():
    """The one implementation that CTest has left visible, under the validation layer."""
    return halyard.open_device("vulkan://?validation=1")


@pytest.fixture(autouse=True)
def nothing_logged(capfd):
    """The validation layer reports on standard error."""
    yield
    assert capfd.readouterr().err == ""
