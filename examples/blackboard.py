"""Specialists round a blackboard, and a controller that starts those whose inputs are there.

With --fault, the controller starts them all at once, and the doctor reads the board too early.
"""

import asyncio
import sys

import agtrace

FAULT = "--fault" in sys.argv


@agtrace.tool
async def run_test(symptoms):
    await asyncio.sleep(0.01)
    return "low iron" if "tired" in symptoms else "normal"


@agtrace.agent(reads=["symptoms"], writes=["lab_result"])
async def laboratory(board):
    board["lab_result"] = await run_test(board["symptoms"])


@agtrace.agent(reads=["lab_result"], writes=["diagnosis"])
async def doctor(board):
    board["diagnosis"] = "anaemia" if board["lab_result"] == "low iron" else "nothing found"


SPECIALISTS = [(laboratory, "symptoms", "lab_result"), (doctor, "lab_result", "diagnosis")]


@agtrace.agent
async def controller(board):
    while not board["diagnosis"]:
        ready = [
            specialist
            for specialist, needs, fills in SPECIALISTS
            if (FAULT or board[needs]) and not board[fills]
        ]
        agtrace.decide([specialist.__name__ for specialist in ready])
        await asyncio.gather(*(specialist(board) for specialist in ready))
    return board["diagnosis"]


with agtrace.trace("blackboard", goal="Find out why the patient is tired."):
    board = agtrace.shared({"symptoms": "tired, pale", "lab_result": None, "diagnosis": None})
    print(asyncio.run(controller(board)))
