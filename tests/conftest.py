import os
import signal

import pytest

EVIDENCE = pytest.StashKey()


@pytest.fixture(scope="session", autouse=True)
def private_answer_store(tmp_path_factory):
    """The tests must neither read nor replace the answers of whoever runs them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOFTMAX_LAB_HOME", str(tmp_path_factory.mktemp("answers")))
        yield


@pytest.fixture(autouse=True)
def empty_answer_store(tmp_path_factory):
    """Nor may a test meet the answers and the progress of those that ran before it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOFTMAX_LAB_HOME", str(tmp_path_factory.mktemp("answers")))
        yield


@pytest.fixture(scope="session", autouse=True)
def interrupts_arrive():
    """A shell's background job ignores Ctrl+C, and so would every process that the tests start."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture
def page(request, tmp_path):
    """A real browser, the size of a projector's picture."""
    from browser_evidence import collect_complaints, report_sections  # Playwright is only needed here
    from lab_browser import BROWSERS, browser_page, find_browser

    if find_browser() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"none of {BROWSERS} is on the PATH")
    with browser_page() as page:
        complaints = collect_complaints(page)
        request.node.stash[EVIDENCE] = lambda: report_sections(page, complaints, tmp_path / "log")
        yield page


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and report.when == "call" and EVIDENCE in item.stash:
        report.sections += item.stash[EVIDENCE]()
    return report
