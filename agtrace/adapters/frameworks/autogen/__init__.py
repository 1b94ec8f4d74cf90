"""AutoGen AgentChat: a turn is one answer of an agent to the messages that it has not yet seen."""
