env:
  id: Taxi-v4
  kwargs: {}
  wrappers: []
  count: 2
  backend: sync
  workers: 2
  max_episode_steps: 20
  delay_rewards: false
  step_timeout: 60.0
  max_restarts: 3
  resume_replay_steps: 10000
algorithm:
  name: ppo
  gamma: 0.99
  rollout_steps: 8
  normalize_rewards: true
  clip_rewards: false
  gae_lambda: 0.95
  entropy_weight: 0.0
  value_weight: 0.5
  epochs: 1
  minibatches: 2
  clip_range: 0.2
  target_kl: null
network:
  hidden:
  - 1
  activation: tanh
  shared: false
  normalize_observations: false
  encoder: mlp
  memory: lstm
  memory_size: 2
  previous_action: true
  previous_reward: false
  noisy: false
  sigma_init: 0.5
  log_std_init: 0.0
optimizer:
  name: adam
  learning_rate: 0.0003
  schedule: constant
  clip_norm: 0.5
  epsilon: 1.0e-05
  decay: 0.999
  momentum: 0.9
run:
  steps: 120
  seed: 0
  log_every: 100
  eval_every: 2000
  eval_episodes: 2
  eval_seed: 0
  eval_max_steps: 20
  checkpoint_seconds: 300.0
  init_from: null
  device: cpu
  jit: false
  deterministic: false
  cluster: null
  histograms: false
  video: false
  profile: false
