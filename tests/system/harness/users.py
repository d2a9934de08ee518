"""Acting as an ordinary user."""

from pathlib import Path

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def perf_is_open_to_all():
    """Tells whether this machine lets anyone count node-wide."""
    return PARANOID <= 0
