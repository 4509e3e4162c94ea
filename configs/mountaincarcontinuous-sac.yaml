# An action is held by the policy alone, so the flag is found by chance during a long warm-up.
env:
  id: MountainCarContinuous-v0
algorithm:
  name: sac
  rollout_steps: 32
  gamma: 0.9999
  tau: 0.01
  initial_temperature: 0.1
network:
  hidden: [64, 64]
run:
  steps: 50_000
