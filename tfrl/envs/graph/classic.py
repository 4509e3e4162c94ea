"""Graph forms of Gymnasium's classic-control envs. Each reads its constants from the real env."""

import math
from typing import Any

import tensorflow as tf

from tfrl.envs.graph.interface import GraphEnv

Step = tuple[tf.Tensor, tf.Tensor, tf.Tensor]


class _ClassicControl(GraphEnv):
    """The state is one `[count, size]` tensor that starts uniformly between two bounds."""

    start: tuple[list[float], list[float]]

    def __init__(self, real: Any) -> None:
        self.real = real
        self.observation_space = real.observation_space
        self.action_space = real.action_space

    def reset(self, count: int, seed: tf.Tensor) -> tf.Tensor:
        low, high = map(tf.constant, self.start)
        return low + (high - low) * tf.random.stateless_uniform([count, *low.shape], seed)


class CartPole(_ClassicControl):
    start = [-0.05] * 4, [0.05] * 4

    def step(self, state: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> Step:
        real = self.real
        _, speed, angle, spin = tf.unstack(state, axis=1)
        sin, cos = tf.sin(angle), tf.cos(angle)
        force = tf.where(action == 1, real.force_mag, -real.force_mag)
        push = (force + real.polemass_length * sin * spin**2) / real.total_mass
        inertia = real.length * (4 / 3 - real.masspole / real.total_mass * cos**2)
        spin_rate = (real.gravity * sin - push * cos) / inertia
        speed_rate = push - real.polemass_length / real.total_mass * spin_rate * cos
        state += real.tau * tf.stack([speed, speed_rate, spin, spin_rate], axis=1)

        off_track = tf.abs(state[:, 0]) > real.x_threshold
        fallen = off_track | (tf.abs(state[:, 2]) > real.theta_threshold_radians)
        reward = -tf.cast(fallen, tf.float32) if real._sutton_barto_reward else tf.ones_like(speed)
        return state, reward, fallen


class Pendulum(_ClassicControl):
    start = [-math.pi, -1.0], [math.pi, 1.0]

    def step(self, state: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> Step:
        real = self.real
        angle, spin = tf.unstack(state, axis=1)
        torque = tf.clip_by_value(action[:, 0], -real.max_torque, real.max_torque)
        reward = -(_wrap(angle) ** 2 + 0.1 * spin**2 + 0.001 * torque**2)
        spin_rate = 1.5 * real.g / real.l * tf.sin(angle) + 3 * torque / (real.m * real.l**2)
        spin = tf.clip_by_value(spin + real.dt * spin_rate, -real.max_speed, real.max_speed)
        state = tf.stack([_wrap(angle + real.dt * spin), spin], axis=1)
        return state, reward, tf.zeros_like(reward, tf.bool)

    def observe(self, state: tf.Tensor) -> tf.Tensor:
        angle, spin = tf.unstack(state, axis=1)
        return tf.stack([tf.cos(angle), tf.sin(angle), spin], axis=1)


class Acrobot(_ClassicControl):
    start = [-0.1] * 4, [0.1] * 4

    def step(self, state: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> Step:
        real, torque = self.real, tf.cast(action, tf.float32) - 1
        # One classical Runge-Kutta step.
        k1 = self._rates(state, torque)
        k2 = self._rates(state + real.dt / 2 * k1, torque)
        k3 = self._rates(state + real.dt / 2 * k2, torque)
        k4 = self._rates(state + real.dt * k3, torque)
        state += real.dt / 6 * (k1 + 2 * (k2 + k3) + k4)

        angles, limits = _wrap(state[:, :2]), tf.constant([real.MAX_VEL_1, real.MAX_VEL_2])
        state = tf.concat([angles, tf.clip_by_value(state[:, 2:], -limits, limits)], axis=1)
        raised = tf.cos(angles[:, 0]) + tf.cos(angles[:, 0] + angles[:, 1]) < -1
        return state, tf.where(raised, 0.0, -1.0), raised

    def observe(self, state: tf.Tensor) -> tf.Tensor:
        shoulder, elbow, *spins = tf.unstack(state, axis=1)
        return tf.stack(
            [tf.cos(shoulder), tf.sin(shoulder), tf.cos(elbow), tf.sin(elbow), *spins], axis=1
        )

    def _rates(self, state: tf.Tensor, torque: tf.Tensor) -> tf.Tensor:
        """Solve the two-link arm's `mass matrix @ accelerations = forces` by Cramer's rule."""
        real, gravity = self.real, 9.8
        shoulder, elbow, shoulder_spin, elbow_spin = tf.unstack(state, axis=1)
        upper_moment = real.LINK_MASS_1 * real.LINK_COM_POS_1
        lower_moment = real.LINK_MASS_2 * real.LINK_COM_POS_2
        carried_moment = real.LINK_MASS_2 * real.LINK_LENGTH_1
        coupling = lower_moment * real.LINK_LENGTH_1

        m22 = real.LINK_MOI + lower_moment * real.LINK_COM_POS_2
        m12 = m22 + coupling * tf.cos(elbow)
        upper_inertia = upper_moment * real.LINK_COM_POS_1 + carried_moment * real.LINK_LENGTH_1
        m11 = real.LINK_MOI + upper_inertia + 2 * m12 - m22

        lower_weight = gravity * lower_moment * tf.sin(shoulder + elbow)
        upper_weight = gravity * (upper_moment + carried_moment) * tf.sin(shoulder)
        swing = coupling * tf.sin(elbow)
        f1 = swing * elbow_spin * (elbow_spin + 2 * shoulder_spin) - upper_weight - lower_weight
        f2 = torque - swing * shoulder_spin**2 - lower_weight

        determinant = m11 * m22 - m12**2
        accelerations = (m22 * f1 - m12 * f2) / determinant, (m11 * f2 - m12 * f1) / determinant
        return tf.stack([shoulder_spin, elbow_spin, *accelerations], axis=1)


class MountainCar(_ClassicControl):
    start = [-0.6, 0.0], [-0.4, 0.0]

    def step(self, state: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> Step:
        state, arrived = self._drive(state, self.real.force * (tf.cast(action, tf.float32) - 1))
        return state, -tf.ones_like(state[:, 0]), arrived

    def _drive(self, state: tf.Tensor, push: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        real = self.real
        position, speed = tf.unstack(state, axis=1)
        speed += push - 0.0025 * tf.cos(3 * position)
        speed = tf.clip_by_value(speed, -real.max_speed, real.max_speed)
        position = tf.clip_by_value(position + speed, real.min_position, real.max_position)
        speed = tf.where(position <= real.min_position, tf.nn.relu(speed), speed)
        arrived = (position >= real.goal_position) & (speed >= real.goal_velocity)
        return tf.stack([position, speed], axis=1), arrived


class MountainCarContinuous(MountainCar):
    def step(self, state: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> Step:
        throttle = action[:, 0]
        state, arrived = self._drive(state, self.real.power * tf.clip_by_value(throttle, -1, 1))
        return state, tf.where(arrived, 100.0, 0.0) - 0.1 * throttle**2, arrived


def _wrap(angle: tf.Tensor) -> tf.Tensor:
    return angle - 2 * math.pi * tf.round(angle / (2 * math.pi))
