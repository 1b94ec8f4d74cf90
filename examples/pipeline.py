"""A pipeline in which each stage passes its context on to the next.

With --fault, the assessor passes on its verdict alone, and the order number is lost.
"""

import re
import sys

import agtrace

FAULT = "--fault" in sys.argv
REQUEST = "Refund order ORD-48213: the kettle arrived broken."


@agtrace.tool
def refund(order_id):
    return f"Refunded order {order_id}."


@agtrace.agent
def intake(request):
    ticket = {"order_id": re.search(r"ORD-\d+", request)[0], "problem": request.partition(": ")[2]}
    return agtrace.handoff("assessor", ticket, instructions="Decide whether to refund the order.")


@agtrace.agent
def assessor(message):
    verdict = {"problem": message.payload["problem"], "approved": True}
    payload = verdict if FAULT else {**message.payload, **verdict}
    return agtrace.handoff("cashier", payload, instructions="Refund the order.")


@agtrace.agent
def cashier(message):
    return refund(message.payload.get("order_id"))


with agtrace.trace("pipeline", goal=REQUEST):
    print(cashier(assessor(intake(REQUEST))))
