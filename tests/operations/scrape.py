"""Reads a daemon's metrics."""

import re
import urllib.request

from wire import PATIENCE

METRICS = ("--metrics-listen", "127.0.0.1:0")


def address_of(daemon):
    return re.search(r"serving metrics at http://(\S+)/metrics", daemon.log())[1]


class Scrape:
    def __init__(self, daemon, path="/metrics"):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{address_of(daemon)}{path}", timeout=PATIENCE) as answer:
            self.text = answer.read().decode()
        self.types = dict(re.findall(r"^# TYPE (arrayd_\w+) (\w+)$", self.text, re.MULTILINE))
        lines = re.findall(r"^(arrayd_\w+)(?:\{(.*)\})? (\S+)$", self.text, re.MULTILINE)
        self.samples = {
            (name, frozenset(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels))): float(value)
            for name, labels, value in lines
        }

    def __call__(self, name, **labels):
        """The sum of the samples that have these labels. There must be one."""
        values = [
            value
            for (each, has), value in self.samples.items()
            if each == f"arrayd_{name}" and has >= set(labels.items())
        ]
        assert values, f"no sample of {name} has {labels}"
        return sum(values)

    def values_of(self, label):
        return {dict(labels).get(label) for _, labels in self.samples} - {None}
