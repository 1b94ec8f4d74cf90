"""A run in a few figures, and what recurs across runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from agtrace.audit.audit import Audit
from agtrace.audit.finding import Severity
from agtrace.audit.usage import usage_by_agent
from agtrace.events import Agent
from agtrace.recording import Recording, RunInfo
from agtrace.summary import preview


@dataclass(frozen=True, slots=True)
class Headline:
    """A finding without its proof, light enough to keep for every run."""

    id: str
    kind: str
    severity: Severity
    agents: tuple[str, ...]
    subject: str


@dataclass(frozen=True, slots=True)
class Overview:
    """What a list of runs says of one."""

    agents: tuple[str, ...] = ()
    tokens: int = 0
    cost: float | None = None
    findings: tuple[Headline, ...] = ()
    coverage: tuple[str, ...] = ()
    problem: str | None = None
    """Why the run could not be audited."""


def overview(audit: Audit) -> Overview:
    history = audit.history
    usage = usage_by_agent(history.recording).total
    return Overview(
        tuple(dict.fromkeys(act.agent for act in history.of(Agent) if act.agent)),
        usage.input + usage.output,
        usage.cost,
        tuple(Headline(f.id, f.kind, f.severity, f.agents, f.subject) for f in audit.findings),
        tuple(audit.coverage),
    )


def tally(recording: Recording) -> dict[str | None, Counter[str]]:
    """Return each agent's number of events of each kind."""
    counts: dict[str | None, Counter[str]] = defaultdict(Counter)
    for (agent, kind), number in Counter((e.agent, e.kind) for e in recording.events).items():
        counts[agent][kind] = number
    return dict(counts)


def recurring(overviews: Iterable[Overview]) -> list[tuple[Headline, int]]:
    """Return the findings of more than one run with their number of runs, errors first."""
    found = [finding for overview in overviews for finding in overview.findings]
    newest = {finding.id: finding for finding in reversed(found)}
    counts = Counter(finding.id for finding in found).most_common()
    repeated = [(newest[identity], runs) for identity, runs in counts if runs > 1]
    return sorted(repeated, key=lambda pair: pair[0].severity)


def mentions(run: RunInfo, overview: Overview | None, search: str) -> bool:
    """Say whether every word is in a run's id, name, goal, agents or findings."""
    texts = [run.id, run.name, preview(run.opened.goal or "", 1000)]
    if overview:
        texts += [*overview.agents, *(f"{f.kind} {f.subject}" for f in overview.findings)]
    text = " ".join(texts).casefold()
    return all(word in text for word in search.casefold().split())
