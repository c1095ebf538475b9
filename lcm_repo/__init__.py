"""lcm-repo."""
