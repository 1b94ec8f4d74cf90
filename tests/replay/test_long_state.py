"""Replay of state that is too long to be recorded whole at each change."""


def test_a_served_tool_adds_to_a_long_list_and_a_long_set_again(project):
    recorded = project.run("""
        import agtrace

        @agtrace.tool
        def visit(state, page):
            if page not in state["seen"]:
                state["seen"].add(page)
                state["log"].append({"page": page, "after": state["log"][-1]["page"]})
                state["log"][5]["visits"] = len(state["log"])

        @agtrace.agent
        def crawler(state):
            for page in (1, 900, 901, 900):
                visit(state, page)
                state["log"] += [{"page": -page}]
            print(len(state["seen"]), max(state["seen"]), state["log"][5], state["log"][-4:])

        crawler(agtrace.shared({"seen": set(range(300)), "log": [{"page": n} for n in range(300)]}))
    """)
    assert recorded.stdout.startswith("302 901 {'page': 5, 'visits': 304}")
    assert recorded.stdout in project.assert_replays()
