"""How much is sampled. Node's capture has the same figures."""

CALLS_OF_EACH, MOST_EVENTS = 8, 800
