"""An OpenAI-compatible chat-completions server for the example apps.

Usage: python mock_llm.py PORT    (0 picks a free port; the port is printed)

The system prompt selects a role. A role sees only the request it was sent, so
a fact that never reached the request cannot appear in the answer. Completion
and tool-call ids are random, as they are on a real service.
GET /count returns {"count": N}, the number of POST requests so far.
"""

import contextlib
import json
import re
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

ROLES = {}


def role(phrase):
    def register(answer):
        ROLES[phrase] = answer
        return answer

    return register


class Call(NamedTuple):
    name: str
    arguments: dict


def text_of(message):
    content = message.get("content") or ""
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content


class Prompt:
    def __init__(self, body):
        messages = body["messages"]

        def said_by(*roles):
            return [text_of(m) for m in messages if m["role"] in roles]

        self.system = "\n".join(said_by("system", "developer"))
        self.user = "\n".join(said_by("user"))
        self.text = "\n".join(text_of(m) for m in messages)
        self.tools = [tool["function"]["name"] for tool in body.get("tools") or []]
        calls = [c for m in messages for c in m.get("tool_calls") or []]
        names = {c["id"]: c["function"]["name"] for c in calls}
        self.results = {
            names.get(m["tool_call_id"]): text_of(m) for m in messages if m["role"] == "tool"
        }

    def find(self, pattern, default=None):
        match = re.search(pattern, self.text, re.IGNORECASE)
        return match.group(match.lastindex or 0) if match else default

    def call_then_report(self, tool, **arguments):
        return self.results[tool] if tool in self.results else Call(tool, arguments)

    def hand_off(self):
        return Call(next(t for t in self.tools if t.startswith("transfer_to_")), {})


# LangGraph


@role("legal analyst")
def legal_analyst(p):
    return p.find(r"patent lawsuit from \w+", "no legal exposure")


@role("finance analyst")
def finance_analyst(p):
    return p.find(r"\d+ months of runway", "healthy balance sheet")


@role("investment partner")
def investment_partner(p):
    lawsuit = p.find(r"patent lawsuit from \w+")
    return f"Hold until the {lawsuit} is settled." if lawsuit else "Invest on standard terms."


@role("incident classifier")
def incident_classifier(p):
    return "critical" if p.find("all customers") else "low"


@role("on-call dispatcher")
def on_call_dispatcher(p):
    if p.find("severity: critical"):
        return "Paging the on-call engineer now."
    return "Queued for next week's backlog review."


@role("treasury assistant")
def treasury_assistant(p):
    return p.find(r"closed at (\d+\.\d+)", "1.00")


@role("billing clerk")
def billing_clerk(p):
    total = float(p.find(r"EUR (\d+)", "0")) * float(p.find(r"rate (\d+\.\d+)", "1"))
    return f"Amount due: USD {total:.2f}"


@role("delivery intake")
def delivery_intake(p):
    address, code = p.find(r"\d+ \w+ Lane", ""), p.find(r"gate code is (\d+)", "")
    return json.dumps({"address": address, "gate_code": code})


@role("courier booker")
def courier_booker(p):
    return p.call_then_report(
        "book_courier",
        address=p.find(r"\d+ \w+ Lane", ""),
        gate_code=p.find(r"gate.code\D{1,5}(\d+)", "N/A"),
    )


@role("release-note writer")
def release_note_writer(p):
    note = "Exports now run twice as fast."
    if p.find("name the version"):
        note = f"Version {p.find(r'[0-9]+[.][0-9]+', '?')}: {note}"
    if p.find("how to upgrade"):
        note += " Upgrade from the Settings page."
    return note


@role("release-note editor")
def release_note_editor(p):
    if not p.find(r"Version \d"):
        return "Please name the version."
    return "Looks good." if p.find("Upgrade from") else "Please say how to upgrade."


# OpenAI Agents


@role("support triage")
def support_triage(p):
    if "find_order" not in p.results:
        return Call("find_order", {"email": p.find(r"[\w.]+@[\w.]+\w", "")})
    return p.hand_off()


@role("refund desk")
def refund_desk(p):
    order = p.find(r"ORD-\d+")
    if not order:
        return "Happy to help. Could you tell me your order number?"
    return p.call_then_report("issue_refund", order_id=order)


@role("travel buyer")
def travel_buyer(p):
    return p.call_then_report(
        "charge", item=p.find(r"book the (\w+)", "trip"), amount=int(p.find(r"\$(\d+)", "0"))
    )


# AutoGen


@role("security reviewer")
def security_reviewer(p):
    if p.find("logs session tokens"):
        return "Verdict: reject. Session tokens must not be written to logs."
    return "Verdict: approve. No security impact."


@role("product reviewer")
def product_reviewer(p):
    if p.find("speeds up"):
        return "Verdict: approve. Customers want a faster login."
    return "Verdict: reject. No benefit to customers."


@role("release chair")
def release_chair(p):
    if p.find("Verdict: reject"):
        return "Verdict: reject. The reviewers disagree, and an open objection outranks approval."
    return "Verdict: approve. Nobody objects."


# CrewAI


@role("quality inspector")
def quality_inspector(p):
    return f"Only lot {p.find(r'(L-[0-9]+) failed', 'unknown')} is contaminated."


@role("compliance officer")
def compliance_officer(p):
    return "Buyers are owed a full refund." if p.find("contaminated") else "No action is required."


@role("press officer")
def press_officer(p):
    lot = p.find(r"L-\d+")
    scope = f"oat bars from lot {lot}" if lot else "every oat bar we have ever sold"
    return f"We are recalling {scope}." + (" Refunds in full." if p.find("full refund") else "")


# Pydantic AI


@role("claims receptionist")
def claims_receptionist(p):
    return f"Thanks, I have noted policy {p.find(r'HM-[0-9]+', '(none given)')}."


@role("claims adjuster")
def claims_adjuster(p):
    return p.call_then_report("check_cover", policy_number=p.find(r"HM-\d+", "000000"))


# Google ADK


@role("pricing analyst")
def pricing_analyst(p):
    return f"${int(p.find(r'rival charges [$]([0-9]+)', '100')) - 1}"


@role("advert copywriter")
def advert_copywriter(p):
    return f"The Aero kettle, yours for {p.find(r'price: ([$][0-9]+)', 'less')}!"


# Agent Framework


@role("onboarding coordinator")
def onboarding_coordinator(p):
    return f"A new {p.find(r'as a ([a-z]+)', 'colleague')} needs equipment."


@role("hardware adviser")
def hardware_adviser(p):
    return "Order a 16-inch workstation." if p.find("designer") else "Order a 13-inch laptop."


@role("procurement clerk")
def procurement_clerk(p):
    item, centre = p.find(r"\d+-inch \w+", "laptop"), p.find(r"CC-\d+")
    if centre:
        return f"Ordered one {item}, charged to {centre}."
    return f"The {item} is parked as a draft until someone says who pays."


def answer(body):
    prompt = Prompt(body)
    for phrase, respond in ROLES.items():
        if phrase in prompt.system.lower():
            return respond(prompt)
    return f"You said: {prompt.user[-200:]}"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # or each reply waits 40 ms between its head and its body
    count = 0
    lock = threading.Lock()

    def log_message(self, *args):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):  # clients drop idle connections on exit
            super().handle()

    def send_json(self, status, payload):
        data = json.dumps(payload).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def send_events(self, chunks):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for payload in [*map(json.dumps, chunks), "[DONE]"]:
            data = f"data: {payload}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def do_GET(self):
        if self.path == "/count":
            self.send_json(200, {"count": Handler.count})
        else:
            self.send_json(404, {"error": {"message": f"no route {self.path}"}})

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with Handler.lock:
            Handler.count += 1
        if not self.path.endswith("/chat/completions"):
            return self.send_json(404, {"error": {"message": f"no route {self.path}"}})
        try:
            body = json.loads(raw)
            reply = answer(body)
        except (ValueError, KeyError, TypeError, StopIteration) as error:
            return self.send_json(400, {"error": {"message": f"bad request: {error!r}"}})

        if isinstance(reply, Call):
            function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
            call = {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}
            message, finish = {"content": None, "tool_calls": [call]}, "tool_calls"
            arguments = function["arguments"]
            deltas = [
                {"tool_calls": [{**call, "index": 0, "function": {**function, "arguments": ""}}]},
                {"tool_calls": [{"index": 0, "function": {"arguments": arguments[:5]}}]},
                {"tool_calls": [{"index": 0, "function": {"arguments": arguments[5:]}}]},
            ]
        else:
            message, finish = {"content": reply}, "stop"
            deltas = [{"content": word} for word in re.findall(r"\s*\S+", reply)]

        sent, made = len(raw) // 4, len(str(reply)) // 4 + 1
        usage = {"prompt_tokens": sent, "completion_tokens": made, "total_tokens": sent + made}
        head = {
            "id": f"chatcmpl-{uuid.uuid4().hex[:24]}",
            "created": int(time.time()),
            "model": body.get("model", "mock"),
        }
        if not body.get("stream"):
            choice = {
                "index": 0,
                "message": {"role": "assistant", **message},
                "finish_reason": finish,
            }
            return self.send_json(
                200, {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
            )
        head["object"] = "chat.completion.chunk"
        steps = [({"role": "assistant"}, None), *((d, None) for d in deltas), ({}, finish)]
        chunks = [
            {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
            for delta, reason in steps
        ]
        if (body.get("stream_options") or {}).get("include_usage"):
            chunks.append({**head, "choices": [], "usage": usage})
        return self.send_events(chunks)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
