"""Ganglia's XML, parsed strictly: one bad byte fails the test, as it would blank a cluster."""

from dataclasses import dataclass
from xml.etree import ElementTree


@dataclass
class Metric:
    """One METRIC element."""

    value: float | str
    age: int  # seconds since it was last sent
    attributes: dict  # VAL, TYPE, UNITS, TMAX, DMAX, SLOPE, ...
    extra: dict  # GROUP, TITLE, DESC, ...

    @property
    def expired(self):
        """gmond lists a metric for a while after its dmax; gmetad does not."""
        return 0 < int(self.attributes["DMAX"]) < self.age


def _parse_metric(element):
    text = element.get("VAL")
    extra = {item.get("NAME"): item.get("VAL") for item in element.iter("EXTRA_ELEMENT")}
    value = text if element.get("TYPE") == "string" else float(text)
    return Metric(value, int(element.get("TN")), element.attrib, extra)


def parse_hosts(document):
    """Returns {host name: {metric name: Metric}}."""
    # Ganglia declares Latin-1, in which any byte parses, but gmetad chokes on all above ASCII.
    assert document.isascii(), f"the XML is not ASCII: {document!r}"
    return {host.get("NAME"): {item.get("NAME"): _parse_metric(item)
                               for item in host.iter("METRIC")}
            for host in ElementTree.fromstring(document).iter("HOST")}


def parse_sums(document):
    """Returns {metric name: (sum, number of hosts in it)} of a summary."""
    return {item.get("NAME"): (float(item.get("SUM")), int(item.get("NUM")))
            for item in ElementTree.fromstring(document).iter("METRICS")}


def parse_metrics(document):
    """Returns {metric name: Metric} of the only host, or {} if there is no host yet."""
    hosts = parse_hosts(document)
    assert len(hosts) <= 1, f"one node shows as several hosts: {list(hosts)}"
    return next(iter(hosts.values()), {})
