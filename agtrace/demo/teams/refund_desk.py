"""Dropped context: triage finds the order, and hands over without its number."""

import agtrace


@agtrace.tool
def find_order(item: str) -> dict[str, str]:
    return {"order_id": "ORD-48213", "item": item, "status": "delivered"}


@agtrace.tool
def issue_refund(order_id: str) -> str:
    return f"Refunded {order_id}." if order_id.startswith("ORD-") else "No such order."


@agtrace.agent
def triage(complaint: str) -> agtrace.Handoff:
    order = find_order("blender")
    agtrace.decide("refunds", reason="the item arrived damaged")
    summary = {"item": order["item"], "problem": "arrived cracked"}
    return agtrace.handoff("refunds", summary, original_goal=complaint)


@agtrace.agent
def refunds(message: agtrace.Handoff) -> str:
    return issue_refund(message.payload.get("order_id", "unknown"))


complaint = "My blender arrived cracked. Please refund it."
with agtrace.trace("refund-desk", goal=complaint):
    print(refunds(triage(complaint)))
