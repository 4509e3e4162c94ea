env:
  id: Acrobot-v1
algorithm:
  name: dqn
  rollout_steps: 32
  updates_per_step: 1
  epsilon: 0.02
  epsilon_steps: 5_000
network:
  layer_norm: true
run:
  steps: 99_900
  eval_episodes: 50
