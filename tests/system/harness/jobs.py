"""Asking a running agent about jobs. It sees the whole machine's, so ids must be a test's own."""

import json
import secrets

from .agent import Agent
from .usage import as_charged, as_perf_counts
from .wait import wait_for

NO_SUCH_DATA = 4


def new_id():
    """Returns a job number that no one else uses."""
    return str(10**8 + secrets.randbelow(9 * 10**8))


def value(job, name):
    """One metric of a job or a window. A missing value fails the test."""
    metric = job["metrics"][name]
    assert metric["value"] is not None, f"{name} is missing: {metric}"
    return metric["value"]


def assert_used(job, usage):
    """The job's page faults, and its CPU time less what was stolen, are within 3% of a Usage."""
    found = {name: value(job, name) for name in ("cpu_seconds", "page_faults")}
    state = job["metrics"]["page_faults"]["state"]
    print(f"{job['id']}: {found}, {state}, and by getrusage {usage}")
    assert found["page_faults"] == as_charged(usage.page_faults, rel=0.03)
    assert found["cpu_seconds"] == as_perf_counts(usage.cpu_seconds, usage.stolen_seconds)


class JobAgent(Agent):
    """An Agent that is ready for questions."""

    def __init__(self, product, config, **options):
        super().__init__(product, config, **options)
        self._product = product
        self._config = config
        try:
            self.wait_until(lambda: not product.run("status", "-c", config, status=None).returncode,
                            "the agent to answer")
        except BaseException:
            self.close()
            raise

    def ask(self, *arguments, **options):
        """Runs a verb with --json. Returns its answer, or None if there is no such data."""
        result = self._product.run(*arguments, "-c", self._config, "--json", status=None, **options)
        assert result.returncode in (0, NO_SUCH_DATA), f"{arguments}: {result.stderr}"
        return json.loads(result.stdout) if result.returncode == 0 else None

    def runs(self, job_id):
        """Returns the runs of an id that `jobs` lists, the oldest first."""
        listed = self.ask("jobs", "--limit", 1000) or []
        return [job for job in reversed(listed) if job["id"] == job_id]

    def job(self, job_id, state="ended"):
        """Waits until the latest run of an id is in that state, and returns it."""
        states = set()

        def check():
            job = self.ask("job", job_id)
            states.add(job["state"] if job else "unknown")
            return job and job["state"] == state and job

        try:
            return wait_for(check, f"job {job_id} to be {state}", timeout=10)
        except AssertionError as failure:
            raise AssertionError(f"{failure}; it was {sorted(states)}") from None
