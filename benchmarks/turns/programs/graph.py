"""A LangGraph loop whose every step adds a message of 1 KB. Prints the CPU seconds that it took.

Usage: python graph.py STEPS dicts|messages [CHECKPOINTS]
"""

import operator
import sys
from contextlib import nullcontext
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph, add_messages
from words import cpu_seconds, texts

steps, kind, *checkpoints = sys.argv[1:]
replies = texts(int(steps), 1000)


class State(TypedDict):
    messages: Annotated[list, add_messages if kind == "messages" else operator.add]


def speak(state):
    text = replies[len(state["messages"])]
    return {"messages": [AIMessage(text) if kind == "messages" else {"role": "ai", "text": text}]}


def route(state):
    return "speak" if len(state["messages"]) < len(replies) else END


builder = StateGraph(State).add_node(speak).add_edge(START, "speak")
builder.add_conditional_edges("speak", route)
config = {"configurable": {"thread_id": "1"}, "recursion_limit": len(replies) + 10}
with SqliteSaver.from_conn_string(*checkpoints) if checkpoints else nullcontext() as saver:
    graph = builder.compile(checkpointer=saver)
    start = cpu_seconds()
    assert len(graph.invoke({"messages": []}, config)["messages"]) == len(replies)
    print(cpu_seconds() - start)
