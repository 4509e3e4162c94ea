"""Many envs stepped as one: in this process, in workers, or in their own vector form."""
