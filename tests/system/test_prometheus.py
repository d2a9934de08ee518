"""The agent's Prometheus endpoint and textfile."""

import os

import pytest

from harness.network import free_port
from harness.prometheus import Prometheus, check_page, fetch, samples

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.mark.slow
def test_a_real_prometheus_scrapes_it(config, start_agent, workdir, closing):
    address = f"127.0.0.1:{free_port()}"
    config.write(f'prometheus {{ listen = "{address}" }}')
    start_agent().windows_until_now()
    page = fetch(address)
    print(page)
    check_page(page)
    assert samples(page, "perfgauge_agent_up") == [({}, 1)]
    closing(Prometheus(workdir, [address])).wait_for("perfgauge_page_faults_total > 0")
