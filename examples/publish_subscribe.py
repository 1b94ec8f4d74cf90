"""A publisher and two subscribers, on a bus that may deliver a message more than once.

With --fault, the accountant does not remember what it has handled, and charges twice.
"""

import sys

import agtrace

FAULT = "--fault" in sys.argv
handled = set()


@agtrace.tool
def charge(order_id):
    return f"Charged {order_id}."


@agtrace.tool
def ship(order_id):
    return f"Shipped {order_id}."


@agtrace.agent
def shop(order_id):
    return agtrace.handoff("topic:orders", {"order_id": order_id}).model_dump_json()


@agtrace.agent
def accountant(wire):
    message = agtrace.receive(wire)
    if message.id in handled and not FAULT:
        return "Charged already."
    handled.add(message.id)
    return charge(message.payload["order_id"])


@agtrace.agent
def warehouse(wire):
    return ship(agtrace.receive(wire).payload["order_id"])


with agtrace.trace("publish_subscribe", goal="Fulfil order ORD-90417."):
    wire = shop("ORD-90417")
    # The accountant's acknowledgement goes missing, so the bus delivers to it again.
    for subscriber in (accountant, warehouse, accountant):
        print(subscriber(wire))
