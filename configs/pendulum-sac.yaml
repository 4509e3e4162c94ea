env:
  id: Pendulum-v1
algorithm:
  name: sac
  rollout_steps: 32
  warmup_steps: 500
  gamma: 0.98
network:
  hidden: [64, 64]
run:
  steps: 19_900
  eval_episodes: 20
