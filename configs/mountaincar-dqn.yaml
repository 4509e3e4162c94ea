# Independent random pushes cancel out, and only sustained ones reach the flag.
env:
  id: MountainCar-v0
algorithm:
  name: dqn
  held_noise_steps: 8
  n_steps: 5
  rollout_steps: 32
optimizer:
  learning_rate: 2e-3
run:
  steps: 119_900
  eval_episodes: 50
