"""`duplicate`: the same work is done, or the same content sent, twice."""

from itertools import chain

from agtrace.audit.detectors.coordination.duplicate.content import repeated_appends, repeated_inputs
from agtrace.audit.detectors.coordination.duplicate.resent import resendings
from agtrace.audit.detectors.coordination.duplicate.work import redeliveries, repeated_calls
from agtrace.audit.detectors.coordination.wording import one_per_cause
from agtrace.audit.finding import Finding
from agtrace.audit.history import History


def duplicates(history: History) -> list[Finding]:
    appends = list(repeated_appends(history))
    # A history that doubled in the state goes on to double in every model request.
    inputs = () if appends else repeated_inputs(history)
    found = chain(
        redeliveries(history), resendings(history), repeated_calls(history), appends, inputs
    )
    return one_per_cause((finding.subject, finding) for finding in found)
