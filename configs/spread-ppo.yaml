# Three agents, so a million joint steps. It needs mpe2, whose 1.2 names this env v4.
env:
  id: mpe2.simple_spread_v3:parallel_env
  kwargs: {continuous_actions: true}
algorithm:
  name: ppo
network:
  critic_only: [global_state]
run:
  steps: 2_990_000
  eval_episodes: 50
