"""What a report says of the messages of steps.c."""
from harness import checks


def ring_messages(report):
    return {pair: messages for pair, (messages, _) in checks.matrix(report).items()}


def exchanges(report):
    return sum(ring_messages(report).values())
