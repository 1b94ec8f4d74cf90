"""A stored run in memory: read from its lines, with its services and processes in one order."""

from agtrace.recording.reading import drained, newer_format, read_parts, read_record, read_recording
from agtrace.recording.run import Recording, RunInfo, Statuses, describe, join_infos, statuses_of

__all__ = [
    "Recording",
    "RunInfo",
    "Statuses",
    "describe",
    "drained",
    "join_infos",
    "newer_format",
    "read_parts",
    "read_record",
    "read_recording",
    "statuses_of",
]
