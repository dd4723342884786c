"""Headless Chromium that can reach nothing but loopback."""

import contextlib

from support.needs import need, need_program

FLAGS = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
)


@contextlib.contextmanager
def browser_page(width=1400, height=800):
    need("playwright")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need_program("chromium"), args=FLAGS)
        with contextlib.closing(browser):
            page = browser.new_page(viewport={"width": width, "height": height})
            page.set_default_timeout(180_000)
            yield page
