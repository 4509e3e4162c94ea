"""What algorithms are made from: the `Learner` protocol, optimisers, counters and targets."""
