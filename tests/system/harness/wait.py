"""Waiting for a condition instead of for a time."""

import time


def wait_for(condition, what="the condition", timeout=20, pause=0.05):
    """Calls condition() until it returns something true, and returns that.

    `what` completes the failure message "timed out waiting for ...".
    """
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out after {timeout} s waiting for {what}")
        time.sleep(pause)
    return result
