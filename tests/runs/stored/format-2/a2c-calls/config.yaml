version: 2
env:
  id: tests.experiment_envs:Levels
  kwargs: {}
  wrappers: []
  count: 2
  backend: sync
  workers: 2
  max_episode_steps: null
  delay_rewards: false
  step_timeout: 60.0
  max_restarts: 3
  resume_replay_steps: 10000
eval_env:
  id: null
  kwargs: {}
  wrappers: null
  max_episode_steps: null
algorithm:
  name: a2c
  gamma: 0.99
  rollout_steps: 5
  normalize_rewards: true
  clip_rewards: false
  gae_lambda: 1.0
  entropy_weight: 0.01
  value_weight: 0.5
  non_overlapping_gradients: false
network:
  hidden:
  - 3
  activation: tanh
  shared: false
  normalize_observations: true
  unit_free: true
  encoder: mlp
  torso: null
  critic_only: []
  memory: none
  memory_size: 64
  previous_action: false
  previous_reward: false
  noisy: false
  sigma_init: 0.5
  log_std_init: 0.0
optimizer:
  name: rmsprop
  learning_rate: 0.0007
  schedule: constant
  clip_norm: 0.5
  weight_decay: 0.0
  epsilon: 1.0e-05
  decay: 0.99
  momentum: 0.0
run:
  steps: 120
  seed: 0
  log_every: 40
  eval_every: 2000
  eval_episodes: 2
  eval_seed: 0
  eval_max_steps: 10000
  eval_metric: return
  max_seconds: null
  patience: 50
  target: null
  trackers: []
  checkpoint_seconds: 300.0
  init_from: null
  device: cpu
  jit: false
  deterministic: false
  cluster: null
  histograms: false
  video: false
  profile: false
