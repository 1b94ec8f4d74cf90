"""Tokens and cost by agent."""

import pytest

from agtrace.audit.usage import Usage, usage_by_agent, usage_of
from agtrace.events import Model
from agtrace.recording import Recording

MARCH_2026 = 1_772_400_000


def call(name="gpt-4o", agent=None, url=None, **counts):
    result = {"content": "", "usage": {"input": 1000, "output": 100} | counts}
    return Model(name=name, agent=agent, url=url, result=result, outcome="ok", time=MARCH_2026)


def test_calls_are_summed_by_agent_at_list_price():
    usage = usage_by_agent(Recording(None, [call(agent="a"), call(agent="b"), call(agent="a")]))
    assert list(usage.agents) == ["a", "b"]
    # gpt-4o lists at $2.50 and $10 for a million tokens in and out.
    assert usage.agents["a"] == Usage(2, 2000, 200, pytest.approx(0.007))
    assert usage.total == Usage(3, 3000, 300, pytest.approx(0.0105))


def test_an_unknown_model_has_no_price_and_neither_has_a_sum_with_it():
    usage = usage_by_agent(Recording(None, [call(agent="a"), call("home-made", agent="b")]))
    assert usage.agents["a"].cost == pytest.approx(0.0035)
    assert usage.agents["b"] == Usage(1, 1000, 100, None)
    assert usage.total.cost is None


def test_cached_tokens_cost_less():
    assert usage_of(call(cache_read=1000)).cost == pytest.approx(0.00225)


@pytest.mark.parametrize("name", ["gpt-4o", "openai/gpt-4o", "gateway/gpt-4o"])
def test_a_model_behind_a_proxy_is_priced_by_its_name(name):
    assert usage_of(call(name, url="http://127.0.0.1:4000/v1")).cost == pytest.approx(0.0035)


def test_a_reply_without_counts_is_unknown_but_a_refused_request_is_free():
    silent = Model(name="gpt-4o", api="openai_chat", result={"content": "hi"}, outcome="ok")
    assert usage_of(silent) == Usage(1, cost=None, uncounted=1)
    assert usage_of(Model(name="gpt-4o", api="openai_chat", outcome="ok")) == Usage(1)
    assert usage_of(Model(name="gpt-4o", outcome="error")) == Usage(1)


def test_impossible_counts_give_no_price():
    assert usage_of(call(input="many", cache_read=5)) == Usage(1, 0, 100, None)
