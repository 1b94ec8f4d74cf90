"""Peers who hear each other's arguments, and then vote.

With --fault, nobody counts the votes: the last speaker's answer is passed off as agreed.
"""

import sys
from collections import Counter

import agtrace

FAULT = "--fault" in sys.argv
QUESTION = "Which database should the booking service use?"
VIEWS = {
    "architect": ("Postgres", "Bookings need transactions."),
    "operator": ("Postgres", "We run it already."),
    "prototyper": ("SQLite", "It needs no server."),
}
inboxes = {name: [] for name in VIEWS}


def argue(name):
    choice, reason = VIEWS[name]
    agtrace.claim("database", choice)
    for peer in [other for other in VIEWS if other != name]:
        argument = {"choice": choice, "reason": reason}
        inboxes[peer].append(agtrace.handoff(peer, argument, original_goal=QUESTION))


def vote(name):
    for message in inboxes[name]:
        agtrace.receive(message)  # a model would weigh these; our peers hold firm
    return VIEWS[name][0]


@agtrace.agent
def chair(votes):
    if FAULT:
        return votes[-1]
    winner = Counter(votes).most_common(1)[0][0]
    agtrace.resolve("database", winner, strategy="voting")
    return winner


with agtrace.trace("debate", goal=QUESTION):
    for name in VIEWS:
        agtrace.agent(name=name)(argue)(name)
    print(chair([agtrace.agent(name=name)(vote)(name) for name in VIEWS]))
