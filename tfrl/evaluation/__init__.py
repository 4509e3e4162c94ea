"""Playing whole episodes, to score a policy or to record it."""
