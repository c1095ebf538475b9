"""The context engine: compaction, summarizers, recall tools and the agent cache."""
