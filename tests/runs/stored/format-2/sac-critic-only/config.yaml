version: 2
env:
  id: tests.toy_envs:Foresight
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
  name: sac
  gamma: 0.99
  rollout_steps: 8
  normalize_rewards: true
  clip_rewards: false
  batch_size: 16
  buffer_size: 256
  warmup_steps: 64
  updates_per_step: 0.25
  tau: 0.005
  critic_learning_rate: 0.0003
  temperature_learning_rate: 0.0003
  initial_temperature: 0.01
  target_entropy: 0.3466
  prioritized: true
  priority_exponent: 0.6
  importance_exponent: 0.4
network:
  hidden:
  - 3
  activation: relu
  shared: false
  normalize_observations: true
  unit_free: true
  encoder:
    cue: mlp
    future.bonus: mlp
  torso: null
  critic_only:
  - future
  memory: none
  memory_size: 64
  previous_action: false
  previous_reward: false
  noisy: false
  sigma_init: 0.5
  log_std_init: 0.0
optimizer:
  name: adam
  learning_rate: 0.0003
  schedule: constant
  clip_norm: 40.0
  weight_decay: 0.0
  epsilon: 1.0e-08
  decay: 0.999
  momentum: 0.9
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
  patience: null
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
