import matplotlib
import pytest
from closure_cases import report_with_odd_names


@pytest.fixture(scope="session")
def report():
    return report_with_odd_names()


@pytest.fixture(scope="session")
def source(report, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    with matplotlib.rc_context({"text.usetex": True}):  # the user's settings must not apply
        report.save(path)
        assert matplotlib.rcParams["text.usetex"]
    assert list(path.parent.iterdir()) == [path]
    return path.read_text(encoding="utf-8")
