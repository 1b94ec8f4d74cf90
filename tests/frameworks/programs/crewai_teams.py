"""Crews and flows built on CrewAI, some with a fault."""

import asyncio
import json
import logging
from concurrent.futures import ThreadPoolExecutor

from crewai import LLM, Agent, Crew, Process, Task
from crewai.events.utils.console_formatter import set_suppress_console_output
from crewai.flow.flow import Flow, and_, listen, or_, router, start
from crewai.flow.persistence import SQLiteFlowPersistence, persist
from crewai.tools import BaseTool, tool
from playbill import play, touch_the_world
from pydantic import BaseModel

logging.disable(logging.ERROR)
set_suppress_console_output(True)  # its panels show random ids
llm = LLM(model="gpt-4o-mini")


def agent(role, llm=llm, **options):
    return Agent(role=role, goal="Do the job", backstory="Experienced.", llm=llm, **options)


def task(description, agent, **options):
    return Task(description=description, expected_output="One line.", agent=agent, **options)


def crew(*tasks, **options):
    agents = list({id(one.agent): one.agent for one in tasks}.values())
    return Crew(agents=agents, tasks=list(tasks), **options)


@tool("book_van")
def book_van(job: str) -> str:
    """Book a van for a job."""
    touch_the_world("book_van")
    return f"A van is held for {job}."


def removals(llm=llm, forgetful=False, **options):
    intake = task("Take the call: {call}", agent("Receptionist", llm))
    survey = task("Size up the move.", agent("Estimator", llm))
    dispatcher = agent("Dispatcher\n", llm, tools=[book_van])
    booking = task("Book the van.", dispatcher, **({"context": [survey]} if forgetful else {}))
    return crew(intake, survey, booking, **options)


CALL = {"call": "I am moving house, job MV-3318."}


def trimmed_context():
    return removals(forgetful=True).kickoff(inputs=CALL).raw


def streamed_context():
    chunks = removals(LLM(model="gpt-4o-mini"), stream=True).kickoff(inputs=CALL)
    return len(list(chunks)) > 3, chunks.result.raw


class Estimate(BaseModel):
    vans: int


def checked_task():
    verdicts = iter([(False, "Count again."), (True, '{"vans": 1}')])
    options = {"output_pydantic": Estimate, "guardrail": lambda output: next(verdicts)}
    count = task("Count the vans.", agent("Counter", max_execution_time=60), **options)
    return crew(count, task("Go.", agent("Driver"))).kickoff().tasks_output[0].pydantic


def moving_day():
    packers = [task(f"Pack the {room}.", agent(role), async_execution=True) for room, role in ROOMS]
    return crew(
        task("Size up the move.", agent("Estimator")), *packers, task("Go.", agent("Driver"))
    )


ROOMS = [("kitchen", "China Packer"), ("study", "Book Packer")]


def parallel_tasks():
    return moving_day().kickoff().raw


async def awaited_parallel_tasks():
    return (await moving_day().akickoff()).raw


def delegation(role="Foreman"):
    boss, dispatcher = agent(role, allow_delegation=True), agent("Dispatcher", tools=[book_van])
    tasks = [task("Get a van for job MV-3318.", boss)]
    return Crew(agents=[boss, dispatcher], tasks=tasks).kickoff().raw


def hasty_delegation():
    return delegation("Hasty Boss")


def hierarchy():
    manager, dispatcher = agent("Foreman"), agent("Dispatcher", tools=[book_van])
    tasks = [task("Get a van for job MV-3318.", None)]
    team = Crew(
        agents=[dispatcher], tasks=tasks, manager_agent=manager, process=Process.hierarchical
    )
    return team.kickoff().raw


class Scales(BaseTool):
    name: str = "weigh"
    description: str = "Weigh a crate."

    def _run(self, crate: str) -> str:
        touch_the_world("weigh")
        return f"Crate {crate} is 80 kg."


class TextOnly(type(llm)):
    def supports_function_calling(self):
        return False


def tools_named_in_text():
    scales = Scales(max_usage_count=1)
    porter = agent("Porter", TextOnly(model="gpt-4o-mini"), tools=[scales])
    return crew(task("Weigh crate C-9.", porter)).kickoff().raw, scales.current_usage_count


estimator = Agent(role="Estimator", goal="Quote", backstory="Experienced.", llm=llm)


async def lone_agents():
    estimate = await estimator.kickoff("Size up the move.")
    return (await agent("Driver").kickoff_async(f"Drive this: {estimate.raw}")).raw


class Inventory(BaseModel):
    boxes: list[str] = []
    rate: int = 30
    bill: int = 0


class Packing(Flow[Inventory]):
    @start()
    def arrive(self):
        return "here"

    @listen(arrive)
    async def kitchen(self):
        await self.add("plates")

    @listen(arrive)
    async def study(self):
        await self.add("books")

    async def add(self, box):
        boxes = self.state.boxes
        await self.both_have_read.wait()
        self.state.boxes = [*boxes, box]

    @listen(and_(kitchen, study))
    def count(self):
        return len(self.state.boxes)


async def lost_update():
    Packing.both_have_read = asyncio.Barrier(2)
    return await Packing().kickoff_async()


class Loading(Flow):
    @start()
    def arrive(self):
        self.state["boxes"] = []
        assert isinstance(self.state, dict)
        return "van"

    @listen(arrive)
    def kitchen(self, vehicle):
        self.state["boxes"].append("plates")

    @listen(arrive)
    def study(self):
        boxes = self.state["boxes"]
        boxes.append("books")

    @listen(and_(kitchen, study))
    def count(self):
        return json.loads(json.dumps(self.state))


def parallel_appends():
    flow = Loading()
    return sorted(flow.kickoff(inputs={"house": "Elm Row"})["boxes"]), flow.state["house"]


class Billing(Flow[Inventory]):
    @start()
    def charge(self):
        rate = self.state.rate
        estimate = crew(task("Size up the move.", agent("Estimator"))).kickoff()
        self.state.bill = rate * 4
        return estimate

    @start()
    def revise(self):
        crew(task("Go.", agent("Driver"))).kickoff()
        self.state.rate = 45


def crews_side_by_side():
    flow = Billing()
    state = flow.state
    flow.kickoff()
    return flow.state is state, type(state).__name__, state.rate


class Quoting(Flow):
    @start()
    def draft(self):
        self.state["offer"] = 900

    @router(or_(draft, "lowered"))
    def review(self):
        return "too_dear" if self.state["offer"] > 700 else "agreed"

    @router("too_dear")
    def lower(self):
        self.state["offer"] -= 100
        return "lowered"

    @listen("agreed")
    def hire(self):
        @tool("book_van")
        def reserve(job: str) -> str:
            """Book a van for a job."""
            touch_the_world("reserve")
            self.state["van"] = job
            return "Held."

        agent("Dispatcher", tools=[reserve]).kickoff("Book the van for MV-3318.")
        return self.state["van"], self.state["offer"]


def routed_loop():
    return Quoting().kickoff()


def streamed_flow():
    stream = Quoting(stream=True).kickoff()
    for _ in stream:
        pass
    return stream.result


@persist(SQLiteFlowPersistence("flows.db"))
class Counting(Flow[Inventory]):
    @start()
    def count(self):
        with ThreadPoolExecutor() as pool:
            pool.submit(self.label, "lamp").result()
        return Loading().kickoff()["boxes"] and self.state.boxes

    def label(self, box):
        self.state.boxes.append(box)


def saved_flow_with_a_thread_and_a_flow():
    return Counting().kickoff()


class Stalled(Flow):
    @start()
    def drive(self):
        raise RuntimeError("the van will not start")


def failing_method():
    try:
        Stalled().kickoff()
    except RuntimeError as error:
        return error


play(
    trimmed_context,
    streamed_context,
    checked_task,
    parallel_tasks,
    awaited_parallel_tasks,
    delegation,
    hasty_delegation,
    hierarchy,
    tools_named_in_text,
    lone_agents,
    lost_update,
    parallel_appends,
    crews_side_by_side,
    routed_loop,
    streamed_flow,
    saved_flow_with_a_thread_and_a_flow,
    failing_method,
)
