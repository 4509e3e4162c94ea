"""The collect loop for Gymnasium envs. Its records stay on the host, in arrays made once."""

import numpy as np
import tensorflow as tf

from tfrl.data.exploration import Explorer
from tfrl.data.rollout import Rollout
from tfrl.envs.steps import RESET, RUNNING, TRUNCATED, Steps
from tfrl.envs.vector.host import HostEnv
from tfrl.leaves import MASK
from tfrl.networks.torso import EPISODE_START, PREVIOUS_ACTION, PREVIOUS_REWARD
from tfrl.numpy_programs import NumpyProgram
from tfrl.programs import Program, specs_like
from tfrl.types import Arrays, State, Tensors
from tfrl.variables import assign_all


class HostCollector:
    """A step is one call of the policy: a row of inputs goes to its device, and actions return.

    A small policy on the CPU acts in NumPy.
    """

    def __init__(self, explorer: Explorer, env: HostEnv) -> None:
        self._explorer, self._settings, self.env = explorer, explorer.settings, env
        self.take_episodes, self.call_envs, self.close = env.take_episodes, env.call, env.close
        policy, shape = explorer.policy, (explorer.steps, env.count)
        with tf.device("/CPU:0"):
            start = policy.initial_inputs(env.count), policy.initial_memory(env.count)
        first, self._memory = tf.nest.map_structure(np.array, start)
        self._inputs = {k: np.zeros((shape[0] + 1, *x.shape), x.dtype) for k, x in first.items()}
        self._rows = [{k: x[t] for k, x in self._inputs.items()} for t in range(shape[0] + 1)]
        # The next rollout starts from copies, since TensorFlow may compute in the arrays it gets.
        self._last, self._last_return = first, np.zeros(env.count, np.float32)
        self._action = np.zeros((*shape, policy.codec.size), np.float32)
        self._outputs = np.zeros((*shape, policy.output_size), np.float32)
        self._log_prob, self._reward, self._running_return = np.zeros((3, *shape), np.float32)
        self._status = np.zeros(shape, np.uint8)

        noise, seed = (
            tf.TensorSpec([env.count, policy.codec.output_size]),
            tf.TensorSpec([2], tf.int32),
        )
        compiled = Program(
            self._choose, *specs_like((first, self._memory)), noise, seed, jit=explorer.run.jit
        )
        self._in_numpy = NumpyProgram.of(compiled.concrete) if explorer.run.is_on_cpu else None
        self._act = self._in_numpy or compiled
        self._begin = Program(self.draw, jit=False)
        self.drawn: Arrays = {}  # what `draw` gave for the next rollout, if a trainer has called it
        if self._settings.reads_behaviour_log_prob:
            self._score = Program(self._log_prob_of, *specs_like(self._scored()), jit=False)

    def collect(self) -> Rollout:
        """The arrays are the collector's, and its next rollout overwrites them."""
        drawn, memory = self.drawn or self._begin(), self._memory
        self.drawn = {}
        if self._in_numpy:
            self._in_numpy.load([drawn[str(n)] for n in range(len(self._in_numpy.variables))])
        _copy(self._last, self._rows[0])
        active = np.ones(self.env.count, bool) if self._settings.whole_episodes else None
        self._status[:] = RESET
        for t in range(len(self._status)):
            steps = self._step(t, drawn["noise"][t], drawn["seeds"][t], active)
            if active is not None:
                active = steps.continuing(active)
                if not active.any():
                    self._blank_after(t)
                    break
        _copy(self._rows[-1], self._last)
        if self._settings.normalize_rewards:
            self._accumulate_returns()
        if self._settings.reads_behaviour_log_prob:
            self._log_prob = self._score(*self._scored())["log_prob"]
        self._close_lost_episodes()
        return self._rollout(memory)

    def draw(self) -> Tensors:
        """A rollout's noise and seeds, with the weights if NumPy is to act."""
        counter = self._explorer.random.counter.read_value()
        noise, seeds = self._explorer.draw()
        variables = self._in_numpy.variables if self._in_numpy else ()
        weights = {str(n): variable.read_value() for n, variable in enumerate(variables)}
        return weights | {"noise": noise, "seeds": seeds, "counter": counter}

    def specs(self) -> Rollout:
        return specs_like(self._rollout(self._memory))

    def state(self) -> State:
        returns = {"value": self._last_return} if self._settings.normalize_rewards else {}
        carry = {"inputs": self._last, "memory": self._memory, "running_return": returns}
        counter = self.drawn.get("counter", self._explorer.random.counter)  # before unused draws
        return carry | self._explorer.held | {"random": counter, "env": self.env.state()}

    def restore(self, state: State) -> bool:
        """Whether the envs came back exactly. If not, their next step is a reset step."""
        _copy(state["inputs"], self._last)
        self._memory = state["memory"]
        self._last_return[:] = state["running_return"].get("value", 0)
        assign_all(self._explorer.held | {"random": self._explorer.random.counter}, state)
        return self.env.restore(state["env"])

    def _rollout(self, memory: Arrays) -> Rollout:
        steps = self._action, self._log_prob, self._reward, self._running_return
        return Rollout.of(self._inputs, memory, *steps, status=self._status)

    def _step(
        self, t: int, noise: np.ndarray, seed: np.ndarray, active: np.ndarray | None
    ) -> Steps:
        row = self._rows[t + 1]
        chosen = self._act(self._rows[t], self._memory, noise, seed)
        self._action[t], self._outputs[t] = chosen.pop("vector"), chosen.pop("outputs")
        self._memory = {role: chosen.pop(role) for role in self._memory}
        features = chosen.pop(PREVIOUS_ACTION, None)
        steps = self.env.step(chosen, active)
        self._reward[t], self._status[t] = steps.reward, steps.status
        _copy(steps.inputs, row)
        if EPISODE_START in row:  # as `PolicyNetwork.context`
            row[EPISODE_START][:] = self._status[t] == RESET
            if features is not None:
                row[PREVIOUS_ACTION][:] = np.where(row[EPISODE_START][:, None], 0, features)
            if PREVIOUS_REWARD in row:
                row[PREVIOUS_REWARD][:] = self._reward[t]
        return steps

    def _blank_after(self, t: int) -> None:
        for rows in self._inputs.values():
            rows[t + 2 :] = rows[t + 1]
        self._action[t + 1 :] = self._outputs[t + 1 :] = self._reward[t + 1 :] = 0

    def _accumulate_returns(self) -> None:
        total, gamma = self._last_return, np.float32(self._settings.gamma)
        for t, continues in enumerate(self._status != RESET):
            total = self._running_return[t] = continues * (gamma * total + self._reward[t])
        self._last_return = total

    def _close_lost_episodes(self) -> None:
        """A restarted worker leaves episodes with no end. Those count as cut by a time limit, or
        not at all where whole ones are needed.
        """
        status = self._status
        if self._settings.whole_episodes:
            ended = (status != RUNNING) & (status != RESET)
            status[np.cumsum(ended[::-1], axis=0)[::-1] == 0] = RESET
        status[:-1][(status[:-1] == RUNNING) & (status[1:] == RESET)] = TRUNCATED

    def _scored(self) -> tuple[np.ndarray, Arrays, np.ndarray]:
        masks = {name: rows[:-1] for name, rows in self._inputs.items() if name == MASK}
        return self._outputs, masks, self._action

    def _log_prob_of(self, outputs: tf.Tensor, masks: Tensors, action: tf.Tensor) -> Tensors:
        return {"log_prob": self._explorer.log_prob(outputs, masks, action)}

    def _choose(
        self, inputs: Tensors, memory: Tensors, noise: tf.Tensor, seed: tf.Tensor
    ) -> Tensors:
        """The env's action leaves, and what else the host keeps of a step."""
        codec = self._explorer.policy.codec
        action, outputs, memory = self._explorer.act(inputs, memory, noise, seed)
        features = {PREVIOUS_ACTION: codec.features(action)} if PREVIOUS_ACTION in inputs else {}
        return codec.to_env(action) | features | memory | {"vector": action, "outputs": outputs}


def _copy(arrays: Arrays, into: Arrays) -> None:
    for name, array in arrays.items():
        into[name][...] = array
