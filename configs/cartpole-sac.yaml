env:
  id: CartPole-v1
algorithm:
  name: sac
  rollout_steps: 32
  updates_per_step: 0.25
  initial_temperature: 0.05  # so few updates are slow to raise it
network:
  hidden: [64, 64]
run:
  steps: 40_000
  eval_episodes: 20
