"""`demo`."""

from agtrace.cli.terminal import Styled, count, say


def demo() -> None:
    """Record five small teams offline, and show what went wrong in four of them."""
    from agtrace.audit.audit import audit
    from agtrace.cli.report import say_finding
    from agtrace.demo import record_teams
    from agtrace.store import Store

    store = Store()
    runs = record_teams(store)
    for recording in store.recordings(runs):
        run, findings = recording.info, audit(recording).findings
        verdict = count(len(findings), "finding") if findings else "no findings"
        say(Styled(f"{run.name} ({run.id})", bold=True), f": {verdict}\n")
        for finding in findings:
            say_finding(finding, run)
            say()
    say(Styled("Try next", bold=True))
    for command, purpose in (
        (f"show {runs[-1].id}", "the timeline of the last run"),
        (f"replay {runs[-1].id}", "the same race again, offline"),
        ("ui", "all five runs in the viewer"),
        ("run -- python app.py", "record a program of your own"),
    ):
        say(f"  agtrace {command:<23}  {purpose}")
