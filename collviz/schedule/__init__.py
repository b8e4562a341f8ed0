"""The verbs, recording, the checker, timelines and units. Imports nothing else of collviz."""
