"""Headless Chromium, for pages that are files."""

import os

from .paths import require_program

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync"]


class Browser:
    """One window. Elements are picked by CSS selectors."""

    def __init__(self, folder):
        # Here, because the default tests are to run where selenium is not installed.
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service

        options = webdriver.ChromeOptions()
        options.binary_location = require_program("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        for flag in [*FLAGS, *as_root, f"--user-data-dir={folder}/chromium"]:
            options.add_argument(flag)
        self.driver = webdriver.Chrome(service=Service(require_program("chromedriver")),
                                       options=options)
        self._actions = webdriver.ActionChains

    def open(self, path, width=1280, height=1600, scheme="light"):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.driver.get(path.as_uri())

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def find(self, selector, text=None):
        """The first element that matches, and has just that text if one is given."""
        found = self.script("""
            return [...document.querySelectorAll(arguments[0])]
                .find((each) => arguments[1] === null || each.textContent === arguments[1]);
        """, selector, text)
        assert found, f"no {selector} has the text {text!r}: {self.texts(selector)[:40]}"
        return found

    def texts(self, selector):
        return self.script("""
            return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent);
        """, selector)

    def text(self, selector):
        return self.texts(selector)[0]

    def rows(self, selector):
        """A table's rows, each as a dict from its columns' titles to texts."""
        titles, cells = self.texts(f"{selector} th"), self.texts(f"{selector} td")
        return [dict(zip(titles, cells[i:])) for i in range(0, len(cells), len(titles))]

    def hover(self, element):
        self._actions(self.driver, duration=0).move_to_element(element).perform()

    def console(self):
        """What pages logged since the last call, which includes errors and refused loads."""
        return [entry for entry in self.driver.get_log("browser")
                if not entry["message"].startswith("chrome://")]

    def close(self):
        self.driver.quit()
