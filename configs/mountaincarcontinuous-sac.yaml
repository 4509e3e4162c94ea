# Independent random pushes cancel out, and only sustained ones reach the flag.
env:
  id: MountainCarContinuous-v0
algorithm:
  name: sac
  held_noise_steps: 16
  n_steps: 5
  gamma: 0.995
  warmup_steps: 5_000
  rollout_steps: 32
  updates_per_step: 0.5
network:
  hidden: [64, 64]
run:
  steps: 49_900
