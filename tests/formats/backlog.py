"""The program of the stored runs in which a long list shrinks. Changing it makes them diverge."""

import agtrace


@agtrace.agent
def worker(state):
    return state["jobs"].pop(0)


state = agtrace.shared({"jobs": [f"job {number}" for number in range(1000)]})
worker(state)
worker(state)
