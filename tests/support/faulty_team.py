"""A team with one error and one warning to be had, for the tests of what CI does with findings."""

TEAM = """
    import asyncio
    import agtrace

    @agtrace.tool
    def lookup(key):
        print("LIVE")
        return key.upper()

    @agtrace.agent
    def writer(state, key="notes"):
        state[key] = [lookup("first")]

    @agtrace.agent
    def editor(state, key="notes", careless=False):
        state[key] = ["second"] if careless else [*state[key], "second"]

    @agtrace.agent
    def titler(state):
        state["title"] = "A first title"

    @agtrace.agent
    def retitler(state):
        state["title"] = "Something else"

    def work(careless=False, key="notes"):
        state = agtrace.shared({key: []})
        writer(state, key)
        editor(state, key, careless)

    def retitle():
        state = agtrace.shared({"title": ""})
        titler(state)
        retitler(state)

    async def count(state, careless):
        before = state["count"]
        await asyncio.sleep(0)
        state["count"] = (before if careless else state["count"]) + 1

    async def race(careless):
        state = agtrace.shared({"count": 0})
        agents = [agtrace.agent(name=name)(count) for name in ("left", "right")]
        await asyncio.gather(*(agent(state, careless) for agent in agents))
"""
