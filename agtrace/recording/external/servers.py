"""Tells the servers of a run apart."""

from collections import defaultdict

from agtrace.events import PART, Command, Event


def name_servers(events: list[Event]) -> dict[str, str]:
    """Return the name of the state that each URL leads to.

    One server goes by several host names, so only those that one process used side by side differ.
    """
    used = {(event.seq // PART, event.server) for event in events if type(event) is Command}
    hosts: dict[int, set[str]] = defaultdict(set)
    parts = {}
    others = {url: url for _, url in used if not url.startswith("redis://")}
    for process, url in (pair for pair in used if pair[1] not in others):
        address, _, database = url.removeprefix("redis://").rpartition("/")
        host, _, port = address.replace("localhost:", "127.0.0.1:").rpartition(":")
        parts[url] = host, port, database
        hosts[process].add(host)
    by_host = any(len(own) > 1 for own in hosts.values())
    by_port = by_host or len({port for _, port, _ in parts.values()}) > 1
    return others | {
        url: f"redis://{host * by_host}{f':{port}' * by_port}/{database}"
        for url, (host, port, database) in parts.items()
    }
