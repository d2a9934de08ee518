"""A perfgauge.conf that keeps everything inside one test's folder."""

import os


class Config:
    """A config file with one-second windows. It can stand wherever a path can."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.path = folder / "perfgauge.conf"
        self.socket = folder / "control"
        self.state_dir = folder / "state"
        self.write()

    def write(self, text="", interval=1):
        """Replaces the file with the basic keys (lines 1 to 3) and text. Returns self."""
        # Such short windows cost enough to lower the rate, on a slow machine, in mid-test.
        budget = "" if "cpu_budget" in text else "  cpu_budget = off"
        self.path.write_text(f"interval = {interval}\n"
                             f'socket = "{self.socket}"\n'
                             f'state_dir = "{self.state_dir}"{budget}\n'
                             f"{text}\n")
        return self

    def __fspath__(self):
        return os.fspath(self.path)

    __str__ = __fspath__
