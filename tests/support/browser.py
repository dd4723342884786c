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


def tag_rows_in_view(page, tag):
    """Tag the selected samples in FiftyOne's App or, if none is selected, all that it shows."""
    if (advert := page.get_by_text("Dismiss", exact=True)).count():
        advert.click()
    page.locator('[data-cy="action-tag-sample-labels"]').click()
    page.locator('[data-cy="tagger-switch-sample"]').click()
    field = page.locator('[data-cy="sample-tag-input"]')
    field.fill(tag)
    field.press("Enter")
    with page.expect_response(lambda reply: reply.url.endswith("/tag")):
        page.get_by_text("Apply", exact=True).click()
