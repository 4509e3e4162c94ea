"""From a policy network to a SavedModel or LiteRT model, and back to something that acts."""
