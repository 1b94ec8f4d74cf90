"""Teams as people write them, with nothing wrong. Each runs on shared state and on a plain dict."""

import asyncio
import heapq
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agtrace import agent, handoff, receive, shared, tool
from support.judged import in_threads, pause, together, verdicts

pytestmark = pytest.mark.usefixtures("in_process")


@tool
def look_up(what):
    return f"what is known of {what}"


def review_loop(watch):
    @agent
    def writer(state):
        state["draft"] = f"Draft {state['revisions']}: " + "; ".join(state["feedback"])
        state["feedback"] = []
        state["revisions"] += 1

    @agent
    def reviewer(state):
        state["approved"] = state["draft"].startswith("Draft 2")
        state["feedback"] = [] if state["approved"] else [f"shorten {state['draft']}"]

    state = watch({"draft": "", "feedback": [], "revisions": 0, "approved": False})
    while not state["approved"]:
        writer(state)
        reviewer(state)


def fan_out_and_in(watch):
    @agent
    def researcher(state, topic):
        state["findings"][topic] = look_up(f"{topic} for {state['goal']}")
        state.setdefault("sources", []).append(topic)

    @agent
    def boss(state):
        state["topics"] = ["sun", "wind", "tide"]
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda topic: researcher(state, topic), state["topics"]))
        state["report"] = " ".join(state["findings"].values())
        state["findings"] = {}

    boss(watch({"goal": "energy", "findings": {}}))


def pool_on_a_locked_list(watch):
    state, lock = watch({"todo": list(range(12)), "done": [], "total": 0}), threading.Lock()

    @agent
    def worker(state):
        while True:
            with lock:
                if not state["todo"]:
                    return
                job = state["todo"].pop(0)
            time.sleep(0.001)
            with lock:
                state["done"] = [*state["done"], job]
                state["total"] += job

    in_threads(*[lambda: worker(state)] * 3)


async def pool_on_a_held_heap(watch):
    @agent
    async def worker(state):
        todo = state["todo"]
        while todo:
            job = heapq.heappop(todo)
            await pause(job % 3)
            state["results"][str(job)] = look_up(job)

    state = watch({"todo": list(range(9)), "results": {}})
    await together(worker(state), worker(state), worker(state))


async def best_bid(watch):
    @agent
    async def bidder(state, bid):
        await pause(bid % 4)
        if bid > state["best"]:
            state["best"], state["winner"] = bid, f"bidder {bid}"

    state = watch({"best": 0, "winner": None})
    await together(*(bidder(state, bid) for bid in (4, 1, 9, 6, 11)))


async def claim_a_ticket(watch):
    @agent
    async def clerk(state, name):
        for ticket in state["tickets"].values():
            if ticket["owner"] is None:
                ticket["owner"] = name
                await pause()
                ticket["answer"] = look_up(ticket["question"])

    tickets = {f"t{n}": {"owner": None, "question": f"question {n}"} for n in range(5)}
    state = watch({"tickets": tickets})
    await together(clerk(state, "ada"), clerk(state, "bo"))


async def blackboard(watch):
    def source(needs, gives):
        @agent(name=f"{gives}_source")
        async def contribute(board):
            while needs not in board:
                await pause()
            board[gives] = look_up(board[needs])

        return contribute

    board = watch({"problem": "a leak"})
    chain = [("cause", "cure"), ("symptom", "cause"), ("problem", "symptom")]
    await together(*(source(*link)(board) for link in chain))


async def mailbox(watch):
    @agent
    async def producer(state):
        for item in ("first item", "second item", "third item"):
            while state["slot"] is not None:
                await pause()
            state["slot"] = item
        state["closed"] = True

    @agent
    async def consumer(state):
        while not state["closed"] or state["slot"]:
            if item := state["slot"]:
                state["slot"] = None
                look_up(item)
            await pause()

    state = watch({"slot": None, "closed": False})
    await together(producer(state), consumer(state))


def supervisor_with_a_task_key(watch):
    @agent
    def specialist(state):
        state["result"] = look_up(state["task"])
        state["task"] = None

    @agent
    def supervisor(state):
        while state["plan"]:
            state["task"] = state["plan"].pop(0)
            specialist(state)
            state["results"].append(state["result"])
            state["result"] = None

    supervisor(watch({"plan": ["find the rate", "find the fee"], "results": []}))


def supervisor_with_queues(watch):
    tasks, replies = queue.Queue(), queue.Queue()

    @agent
    def worker(state):
        while text := tasks.get():
            task = receive(text)
            answer = look_up(f"{task.payload['topic']} in {state['language']}")
            replies.put(handoff("boss", answer, type="result", task_id=task.task_id))

    @agent
    def boss(state):
        for number, topic in enumerate(state["topics"]):
            tasks.put(handoff("worker", {"topic": topic}, task_id=number).model_dump_json())
        state["answers"] = [receive(replies.get()).payload for _ in state["topics"]]
        tasks.put(None)
        tasks.put(None)

    state = watch({"topics": ["solar power", "wind power", "tidal power"], "language": "English"})
    in_threads(lambda: worker(state), lambda: worker(state), lambda: boss(state))


def pipeline_of_messages(watch):
    def stage(name, following):
        @agent(name=name)
        def work(state, message):
            text = f"{message.payload['text']} by {name}"
            state["text"] = text
            return handoff(following, {"text": text}, task_id="article")

        return work

    state, message = watch({}), handoff("drafter", {"text": "An article"}, task_id="article")
    for name, following in (("drafter", "editor"), ("editor", "printer"), ("printer", "user")):
        message = stage(name, following)(state, message)


async def publish_and_subscribe(watch):
    inboxes = [asyncio.Queue(), asyncio.Queue()]

    @agent
    async def ticker(state):
        for price in (101.5, 102.5, 99.5):
            state["price"] = price
            update = handoff("topic:prices", {"price": price})
            for inbox in inboxes:
                inbox.put_nowait(update)

    async def subscribe(state, inbox, name):
        for _ in range(3):
            state[name].append(receive(await inbox.get()).payload["price"])

    state = watch({"chart": [], "audit": []})
    names = ("chart", "audit")
    subscribers = [agent(name=n)(subscribe)(state, inboxes[at], n) for at, n in enumerate(names)]
    await together(*subscribers, ticker(state))


async def budget_and_stop_flag(watch):
    @agent
    async def spender(state, price):
        await pause()
        if state["budget"] < price:
            return
        state["budget"] -= price
        while not state["stop"]:
            await pause()

    @agent
    async def timer(state):
        await pause(6)
        state["stop"] = True

    state = watch({"budget": 100, "stop": False})
    await together(*(spender(state, price) for price in (500, 30, 40)), timer(state))


async def first_answer_wins(watch):
    @agent
    async def searcher(state, turns):
        await pause(turns)
        return look_up([state["query"], turns])

    @agent
    async def boss(state):
        jobs = [asyncio.create_task(searcher(state, turns)) for turns in (1, 9, 9)]
        (first,), late = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
        for job in late:
            job.cancel()
        state["answer"], state["query"] = first.result(), None

    await boss(watch({"query": "the rate"}))


def fallback_and_windowed_memory(watch):
    @agent
    def primary(state):
        raise TimeoutError

    @agent
    def backup(state, turn):
        state["memory"].append(f"turn {turn}")

    @agent
    def trimmer(state):
        state["memory"] = state["memory"][-2:]

    @agent
    def boss(state):
        for turn in range(4):
            try:
                primary(state)
            except TimeoutError:
                backup(state, turn)
            trimmer(state)

    boss(watch({"memory": []}))


TEAMS = [
    review_loop, fan_out_and_in, pool_on_a_locked_list, pool_on_a_held_heap,
    claim_a_ticket, blackboard, mailbox, supervisor_with_a_task_key, supervisor_with_queues,
    pipeline_of_messages, publish_and_subscribe, first_answer_wins,
    fallback_and_windowed_memory,
]  # fmt: skip


@pytest.mark.parametrize("watch", [shared, dict])
@pytest.mark.parametrize("team", TEAMS)
def test_a_healthy_team_has_no_findings(team, watch):
    assert verdicts(team, watch) == []


@pytest.mark.parametrize("watch", [shared, dict])
@pytest.mark.parametrize("team", [best_bid, budget_and_stop_flag])
def test_a_healthy_team_that_looks_like_a_race_has_no_error(team, watch):
    assert [each for each in verdicts(team, watch) if each[0] == "error"] == []
