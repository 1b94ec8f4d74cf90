"""The two services of the archives beside it. Changing them would make those diverge."""

import os
import sys

import agtrace


@agtrace.agent
def planner(order):
    return agtrace.handoff("refunder", {}, instructions="Refund the order").model_dump_json()


@agtrace.tool
def refund(order_id):
    return os.urandom(4).hex()


@agtrace.agent
def refunder(text):
    return refund(agtrace.receive(text).payload.get("order_id"))


if sys.argv[1:]:
    refunder(sys.argv[1])
else:
    with agtrace.trace("desk", goal="Refund order A-1042"):
        if os.fork() == 0:
            print(planner("A-1042"), flush=True)
            os._exit(0)
        os.wait()
