"""Results made from plain numbers."""

from xlalab.results import Results
from xlalab.results.records import Header, Sample, Summary

WOBBLE = (1.0, 1.002, 0.998, 1.001, 0.999, 1.003, 0.997, 1.0005, 0.9995, 1.0015)


def steady(centre):
    return [centre * factor for factor in WOBBLE]


def samples(name="BM", metric="time", **sides):
    return [Sample(name, variant, metric, value) for variant, values in sides.items() for value in values]


def printed(old, new, name="BM", metric="time", **figures):
    return [Summary(name, "old", metric, old), Summary(name, "new", metric, new, **figures)]


def results(*records, variants=("old", "new"), name="run", **header):
    return Results(Header(name, variants, **header), records)


def row(*records, **header):
    [only] = results(*records, **header).comparisons
    return only
