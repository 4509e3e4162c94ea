env:
  id: tests.toy_envs:many_keys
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
  name: silcr
  gamma: 0.99
  rollout_steps: 8
  normalize_rewards: false
  clip_rewards: false
  batch_size: 16
  buffer_size: 300
  warmup_steps: 64
  updates_per_step: 0.25
  tau: 0.05
  critic_learning_rate: 0.01
  temperature_learning_rate: 0.01
  initial_temperature: 1.0
  target_entropy: 0.3466
  expert_buffer_size: 30
network:
  hidden:
  - 3
  - 3
  activation: relu
  shared: false
  normalize_observations: true
  encoder:
    '0': mlp
    '1': mlp
    '2': mlp
    '3': mlp
    '4': mlp
    '5': mlp
  memory: none
  memory_size: 64
  previous_action: false
  previous_reward: false
  noisy: false
  sigma_init: 0.5
  log_std_init: 0.0
optimizer:
  name: adam
  learning_rate: 0.01
  schedule: constant
  clip_norm: 40.0
  epsilon: 1.0e-08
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
