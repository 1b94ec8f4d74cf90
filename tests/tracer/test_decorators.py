"""A decorated function behaves as it did, and each call is recorded."""

import asyncio
import functools
import inspect
import pickle
import typing

import pytest

import agtrace
from support.runs import events_of

pytestmark = pytest.mark.usefixtures("in_process")
decorators = pytest.mark.parametrize("decorate", [agtrace.agent, agtrace.tool, agtrace.trace])


@agtrace.agent
def top_level(x):
    return x


@decorators
def test_each_kind_of_function_keeps_its_kind_and_signature(decorate):
    def function(a: int, *, b: str = "x") -> int:
        """Doc."""

    async def coroutine(a: int): ...

    def generator(a):
        yield

    async def async_generator(a):
        yield

    kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    for plain in (function, coroutine, generator, async_generator):
        traced = decorate(plain)
        assert [is_kind(traced) for is_kind in kinds] == [is_kind(plain) for is_kind in kinds]
        assert inspect.signature(traced) == inspect.signature(plain)
        assert typing.get_type_hints(traced) == typing.get_type_hints(plain)
        assert (traced.__name__, traced.__doc__) == (plain.__name__, plain.__doc__)


def test_methods_bind_in_either_stacking_order():
    class Team:
        @agtrace.agent
        def method(self, x):
            return self, x

        @agtrace.agent
        @classmethod
        def above(cls, x):
            return cls, x

        @classmethod
        @agtrace.agent
        def below(cls, x):
            return cls, x

        @agtrace.agent
        @staticmethod
        def static(x):
            return x

    team = Team()
    with agtrace.trace() as run:
        results = team.method(1), team.above(2), Team.below(3), team.static(4)
    assert results == ((team, 1), (Team, 2), (Team, 3), 4)
    assert [act.agent for act in events_of(run, "agent")] == ["method", "above", "below", "static"]


def test_a_cached_function_keeps_its_methods():
    cached = agtrace.tool(functools.cache(lambda x: x))
    with agtrace.trace():
        cached(1), cached(1)
    assert cached.cache_info().hits == 1


def test_a_decorated_function_pickles():
    assert pickle.loads(pickle.dumps(top_level)) is top_level


def test_the_same_exception_comes_out_and_is_recorded():
    failure = KeyError("gone")

    @agtrace.agent
    def failing():
        raise failure

    with pytest.raises(KeyError) as caught, agtrace.trace() as run:
        failing()
    assert caught.value is failure
    [act] = events_of(run, "agent")
    assert (act.outcome, act.error) == ("error", "KeyError: 'gone'")
    assert agtrace.load(run).recording.info.status == "error"


def test_a_generator_forwards_send_throw_and_its_return_value():
    @agtrace.agent
    def talker():
        heard = yield 1
        try:
            yield heard
        except ValueError:
            yield "caught"
        return "done"

    with agtrace.trace() as run:
        talk = talker()
        items = [next(talk), talk.send("hi"), talk.throw(ValueError())]
        with pytest.raises(StopIteration) as stop:
            next(talk)
    assert (items, stop.value.value) == ([1, "hi", "caught"], "done")
    assert [event.value for event in events_of(run, "yield")] == items


def test_an_async_generator_forwards_send_throw_and_close():
    cleaned = []

    @agtrace.agent
    async def talker():
        try:
            heard = yield 1
            try:
                yield heard
            except ValueError:
                yield "caught"
        finally:
            await asyncio.sleep(0)
            cleaned.append(True)

    async def main():
        talk = talker()
        items = [await anext(talk), await talk.asend("hi"), await talk.athrow(ValueError())]
        await talk.aclose()
        return items

    with agtrace.trace() as run:
        assert asyncio.run(main()) == [1, "hi", "caught"]
    assert cleaned == [True]
    assert events_of(run, "agent")[0].outcome == "partial"


def test_the_consumer_of_a_generator_is_not_taken_for_the_agent():
    @agtrace.agent
    def streamer():
        yield 1

    with agtrace.trace() as run:
        for _ in streamer():
            agtrace.claim("between", 1)
    assert events_of(run, "claim")[0].agent is None


def test_cancellation_passes_through_and_is_its_own_outcome():
    @agtrace.agent
    async def sleeper():
        await asyncio.sleep(60)

    async def main():
        task = asyncio.create_task(sleeper())
        await asyncio.sleep(0)
        task.cancel("enough")
        with pytest.raises(asyncio.CancelledError, match="enough"):
            await task

    with agtrace.trace() as run:
        asyncio.run(main())
    assert events_of(run, "agent")[0].outcome == "cancelled"


def test_concurrent_runs_in_one_process_stay_apart():
    @agtrace.agent
    async def worker(n):
        await asyncio.sleep(0.001)
        agtrace.claim("n", n)

    async def one(n):
        async with agtrace.trace(f"run {n}") as run:
            await worker(n)
        return run

    async def main():
        return await asyncio.gather(*map(one, range(3)))

    for n, run in enumerate(asyncio.run(main())):
        assert [claim.value for claim in events_of(run, "claim")] == [n]


def test_arguments_are_recorded_as_they_were_at_the_call():
    items = [1]
    with agtrace.trace() as run:
        top_level(items)
        items.append(2)
    assert events_of(run, "agent")[0].arguments == {"x": [1]}


def test_an_object_whose_repr_raises_or_calls_an_agent_does_no_harm():
    class Rude(Exception):
        def __str__(self):
            top_level(1)
            raise RuntimeError

    rude = Rude()
    with agtrace.trace() as run:
        assert top_level(rude) is rude
    assert len(events_of(run, "agent")) == 1


def test_an_iterator_argument_is_not_consumed():
    with agtrace.trace():
        assert list(top_level(iter([1, 2]))) == [1, 2]


def test_an_argument_is_not_kept_alive():
    import weakref

    class Big:
        pass

    with agtrace.trace():
        big = Big()
        reference = weakref.ref(big)
        top_level(big)
        del big
        assert reference() is None


def test_importing_patches_nothing_and_loads_nothing_heavy(project):
    project.run("""
        import sys, threading, time
        before = time.time, threading.Thread.start, list(sys.meta_path)
        import agtrace
        from agtrace import agent, shared, trace
        assert before == (time.time, threading.Thread.start, sys.meta_path)
        with trace():
            agent(lambda state: state["a"])(shared({"a": 1}))
        heavy = {"asyncio", "duckdb", "pyarrow", "pydantic", "streamlit", "typer"}
        assert not heavy & set(sys.modules), heavy & set(sys.modules)
    """)


def test_disabling_gives_plain_calls_and_no_store(project):
    project.env["AGTRACE_DISABLE"] = "1"
    project.run("""
        import agtrace
        def plain(): ...
        state = {}
        with agtrace.trace():
            assert agtrace.agent(plain) is plain and agtrace.shared(state) is state
            assert agtrace.receive(agtrace.handoff("b", 1).model_dump_json()).payload == 1
            agtrace.claim("a", 1)
    """)
    assert not (project.path / ".agtrace").exists()


def test_calls_outside_any_trace_join_one_run_for_the_process(project):
    project.run("""
        import agtrace, uuid
        @agtrace.agent
        def one(task): ...
        task = uuid.uuid4()
        one(task); one(task)
    """)
    [run] = project.json("ls")
    assert (run["name"], run["status"], len(project.events("agent"))) == ("app", "ok", 2)
    project.assert_replays()


def test_decorating_without_calling_leaves_no_store(project):
    project.run("import agtrace, time\nagtrace.agent(lambda: 1)\ntime.time()")
    assert not (project.path / ".agtrace").exists()


def test_an_unwritable_store_gives_one_warning_and_the_program_goes_on(project):
    (project.path / "file").touch()
    project.env["AGTRACE_DIR"] = "file/store"
    source = "import agtrace\nwith agtrace.trace():\n    print(agtrace.tool(len)('abc'))"
    done = project.execute(project.python, project.write(source))
    assert done.stdout == "3\n"
    assert done.stderr.count("agtrace:") == 1


def test_a_signal_handler_can_call_traced_code_in_the_middle_of_other_calls(project):
    project.run(
        """
        import signal, agtrace
        @agtrace.agent
        def count(state, key):
            state[key] += 1
        with agtrace.trace():
            state = agtrace.shared({"main": 0, "handler": 0})
            def handle(*_):
                count(state, "handler")
                signal.setitimer(signal.ITIMER_REAL, 0.0007)
            signal.signal(signal.SIGALRM, handle)
            signal.setitimer(signal.ITIMER_REAL, 0.0007)
            for _ in range(1000):
                count(state, "main")
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
        assert state["main"] == 1000 and state["handler"]
    """,
        timeout=60,
    )
    writes = [write["value"] for write in project.events("write") if write["key"] == "main"]
    assert writes == list(range(1, 1001))
    project.agtrace("verify")


def test_a_strange_equality_in_a_changed_argument_does_no_harm():
    class Strange:
        def __eq__(self, other):
            top_level(1)
            raise RuntimeError

    with agtrace.trace() as run:
        agtrace.agent(name="swap")(lambda box: box.update(item=Strange()))({"item": 1})
    assert [act.agent for act in events_of(run, "agent")] == ["swap"]
    assert [write.key for write in events_of(run, "write")] == ["item"]
