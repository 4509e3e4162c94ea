# CartPole with its two velocities hidden, which takes memory.
env:
  id: CartPole-v1
  wrappers:
    - tfrl.envs.wrappers:KeepEntries: {indices: [0, 2]}
algorithm:
  name: ppo
  rollout_steps: 32
  minibatches: 2
  epochs: 8
  gamma: 0.98
  gae_lambda: 0.9
  recompute_advantages: false
network:
  hidden: [32]
  memory: lstm
  memory_size: 32
  previous_action: true
  activation: tanh
  layer_norm: false
optimizer:
  learning_rate: 3e-3
run:
  steps: 99_400
  eval_episodes: 20
