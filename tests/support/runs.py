"""Looks into a run that a test traced in its own process."""

import agtrace


def events_of(run, kind):
    return [event for event in agtrace.load(run).events if event.kind == kind]


def accesses(run, kind="write"):
    return [(event.agent, event.key, event.value) for event in events_of(run, kind)]
