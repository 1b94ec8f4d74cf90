"""What an audit says of one run, without the run: small enough to send and to keep."""

from dataclasses import dataclass, replace

from agtrace.audit.audit import audit
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.settings import Settings
from agtrace.errors import AgtraceError
from agtrace.events import Event
from agtrace.recording import Recording, RunInfo, drained, read_recording
from agtrace.store.parcels import Parcel, RunLines, Unreadable
from agtrace.summary import glimpse
from agtrace.uncollected import uncollected


@dataclass(frozen=True, slots=True)
class Verdict:
    """The findings and blind spots of a run. A witness holds only what a report shows."""

    run: RunInfo
    findings: list[Finding]
    coverage: list[str]
    suppressed: list[Finding]


Outcome = Verdict | Unreadable


def judge(recording: Recording, settings: Settings) -> Verdict:
    found = audit(recording, settings)
    findings, suppressed = (list(map(_brief, each)) for each in (found.findings, found.suppressed))
    return Verdict(recording.info, findings, found.coverage, suppressed)


def judge_parcel(parcel: Parcel, settings: Settings) -> list[Outcome]:
    """Return an outcome for every run of a parcel, whatever is wrong with any of them."""
    return [
        run if isinstance(run, Unreadable) else _judge_lines(run, settings) for run in parcel.open()
    ]


def given_up(parcel: Parcel) -> list[Outcome]:
    """Return the outcomes of a parcel that kills whoever audits it."""
    reason = "Each process that took it on died, perhaps for want of memory."
    return [Unreadable(reason, run) for run in parcel.runs]


@uncollected()  # until the run has been let go
def _judge_lines(run: RunLines, settings: Settings) -> Outcome:
    try:
        wire = bool(settings.detectors)  # ours have no use for it
        return judge(read_recording(drained(run.lines), status=run.status, wire=wire), settings)
    except AgtraceError as error:
        return Unreadable(str(error), run.run)
    except Exception as error:
        return Unreadable(f"The audit failed: {type(error).__name__}: {error}", run.run)


def _brief(finding: Finding) -> Finding:
    witness = tuple(
        Exhibit(
            exhibit.role,
            Event(seq=exhibit.event.seq, location=exhibit.event.location),
            exhibit.label,
            glimpse(exhibit.value),
        )
        for exhibit in finding.witness
    )
    return replace(finding, witness=witness)
