import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=120_000)


@pytest.fixture(scope="session")
def serve():
    @contextmanager
    def running(*arguments, cwd=None):
        command = [sys.executable, "-m", "dmsm", "ui", *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=cwd) as server:
            try:
                yield re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            finally:
                server.terminate()

    return running


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        names = "chromium", "chromium-browser", "google-chrome"
        path = next(filter(None, map(shutil.which, names)), playwright.chromium.executable_path)
        if not Path(path).exists():
            pytest.skip("Chromium is not installed")
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        yield browser.new_page()
        browser.close()
