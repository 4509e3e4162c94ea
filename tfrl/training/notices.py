"""What a run says when it is going nowhere. `diagnosis.py` decides when."""

NOTICES = {
    "no episode": (
        "No episode has ended, after {steps:,} steps of each env. Make the env return terminated "
        "or truncated, or set env.max_episode_steps to {steps:,} or less."
    ),
    "no metric": (
        "An evaluation episode's last info lacks '{key}', so this policy ranks last. Report it at "
        "the end of every episode, whatever the outcome."
    ),
    "cut short": (
        "run.max_seconds ended the run at {share:.2%} of run.steps, which is what evaluations and "
        "schedules go by. Set run.steps to about what fits in the time."
    ),
    "flat returns": (
        "Returns have never varied: each episode earns {value:g}, so there is nothing to learn "
        "from. Check that the reward depends on the actions, or reward steps towards the goal."
    ),
    "entropy": (
        "The policy's entropy collapsed early, so it has stopped exploring. Lower "
        "optimizer.learning_rate, or raise any algorithm.entropy_weight."
    ),
    "critic": (
        "The critic explains nothing of the returns (at best {share:.0%} of their variance). "
        "Observe what drives the reward, if only in network.critic_only, or try network.memory or "
        "a lower algorithm.gamma."
    ),
    "bounds": (
        "Actions sit at their bounds in {share:.0%} of evaluation steps. If more would be better, "
        "widen the action space; if that is poor play, lower optimizer.learning_rate."
    ),
    "divergence": (
        "The values diverge: they reach about {size:.3g}, where the rewards so far allow "
        "{possible:.3g}. Lower optimizer.learning_rate or algorithm.gamma."
    ),
    "random": (
        "The policy is no better than random actions: its best evaluation has {best:,.4g}, and "
        "they earn {random:,.4g}. Check the reward and the observation, or search the settings "
        "with tfrl tune."
    ),
    "overfitting": (
        "Evaluation is far below training: {best:,.4g} at best, against {training:,.4g}. The "
        "policy may be overfitting: vary the training env more, or try optimizer.weight_decay or "
        "a smaller network."
    ),
    "needs sampling": (
        "Evaluation is far below training: {best:,.4g} at best, against {training:,.4g}. The "
        "policy may depend on its sampled actions: try tfrl evaluate --stochastic, and lower any "
        "entropy bonus."
    ),
}
