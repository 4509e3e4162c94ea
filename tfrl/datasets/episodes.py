"""Putting rows in order, as episodes, and refusing those that make no sense."""

import logging

import numpy as np

from tfrl.datasets.dataset import UNFINISHED, Dataset
from tfrl.datasets.rows import Rows, within
from tfrl.envs.steps import RESET, RUNNING, TERMINATED, TRUNCATED
from tfrl.errors import InputError
from tfrl.leaves import MASK
from tfrl.spaces import Spaces

log = logging.getLogger("tfrl")


def to_dataset(rows: Rows, spaces: Spaces) -> Dataset:
    arrays = rows.arrays
    order, is_last = _in_order(rows)
    # An episode's last row may hold only its final observation.
    is_final = (
        is_last & (np.isnan(arrays["action"]).all(axis=1) & ~(abs(arrays["reward"]) > 0))[order]
    )
    is_step = np.zeros(rows.count, bool)
    is_step[order[~is_final]] = True
    if not is_step.any():
        raise InputError("The data hold no step: no row has an action and a reward.")
    rows.require(np.isfinite(arrays["reward"]) | ~is_step, "reward", "a finite number")
    action = arrays["action"] = _action_vectors(rows, spaces, is_step)
    if spaces.mask_source:
        arrays[MASK] = _masks(rows, spaces, action, is_step)
    status = _status(rows, order, is_last, is_final)

    # Each episode ends in one reset step. Without a final observation, that repeats its last row.
    is_alone = is_final & np.roll(is_last, 1)
    repeats = 1 + (is_last & ~is_final) - is_alone.astype(int)
    order, status = np.repeat(order, repeats), np.repeat(status, repeats)
    status[np.cumsum(repeats)[is_last & ~is_alone] - 1] = RESET
    action, reward = arrays.pop("action")[order], arrays["reward"][order]
    action[status == RESET], reward[status == RESET] = 0, 0
    inputs = {pack.name: arrays[pack.name] for pack in spaces.packs}
    arrays.clear()
    return Dataset(spaces, inputs, order, action, reward, status).in_order_of_content()


def _in_order(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are not empty, by episode and step, and which of them end an episode.

    An episode continues in another file only if the steps' numbers allow it.
    """
    episode, step = rows.arrays["episode"], rows.arrays["step"]
    order, continues, repeated = _sorted(episode, step)
    if len(rows.ends) > 1 and (repeated.size or not rows.has_steps):
        files = np.repeat(np.arange(len(rows.ends)), np.diff(rows.ends, prepend=0))
        is_reused = np.isin(episode, episode[repeated]) if rows.has_steps else episode >= 0
        if rows.has_steps:
            count = len(np.unique(episode[repeated]))
            log.warning(
                f"Names whose steps repeat are read as an episode for each file: {count:,}."
            )
        order, continues, repeated = _sorted(episode + is_reused * files * 2**31, step)
    if repeated.size:
        rows.refuse(repeated[0], "step", 0, "each step of an episode once")
    if rows.has_steps and (gaps := _gaps(np.diff(step[order]), continues)).any():
        log.warning(f"Episodes are cut where steps are missing. Such gaps: {gaps.sum():,}.")
        continues &= ~gaps
    return order, np.append(~continues, True)[: len(order)]


def _sorted(episode: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows in order, whether each is in the episode of the next, and those that repeat a step."""
    order = np.lexsort((step, episode))[np.count_nonzero(episode < 0) :]
    continues = np.diff(episode[order]) == 0
    return order, continues, order[1:][continues & (np.diff(step[order]) == 0)]


def _gaps(strides: np.ndarray, continues: np.ndarray) -> np.ndarray:
    """An episode that ever counts by one always should. Others keep near the usual stride."""
    episode = np.cumsum(~continues, dtype=np.int32)
    counts = np.bincount(episode, continues & (strides == 1))[episode] > 0
    others = strides[continues & ~counts]
    usual = np.median(others) if others.size else 1
    return continues & np.where(counts, strides > 1.5, strides > 1.5 * usual)


def _status(rows: Rows, order: np.ndarray, is_last: np.ndarray, is_final: np.ndarray) -> np.ndarray:
    """Of each row in `order` that is a step. An episode's flag may be on its final row."""
    precedes_final = ~is_last & np.roll(is_final, -1)
    for field in ("terminated", "truncated"):
        values, holds = rows.arrays[field][order], np.ones(rows.count, bool)
        holds[order] = ~np.isnan(values) | is_final
        rows.require(holds, field, "true or false")
        holds[order] = (values != 1) | is_last | precedes_final
        rows.require(holds, field, "false, since the episode continues. Give each its own name")
    terminated = rows.arrays["terminated"][order] == 1
    terminated |= precedes_final & np.roll(terminated, -1)
    endings = [TERMINATED, TRUNCATED, UNFINISHED]
    return np.select([terminated, precedes_final, is_last], endings, RUNNING).astype(np.uint8)


def _action_vectors(rows: Rows, spaces: Spaces, is_step: np.ndarray) -> np.ndarray:
    ends = np.cumsum([leaf.size for leaf in spaces.actions])
    vectors = {}
    for leaf, values in zip(spaces.actions, np.hsplit(rows.arrays["action"], ends), strict=False):
        values[~is_step] = np.clip(0, leaf.low, leaf.high).ravel()
        holds, expected = within(leaf, values)
        rows.require(holds, leaf.name, f"{expected}, as the action space has")
        # By column, so that little is held in float64 at once.
        scales = (np.broadcast_to(x, leaf.shape).ravel() for x in leaf.action_scale)
        for column, centre, reach in zip(values.T, *scales, strict=True):
            column[:] = (column.astype(leaf.dtype).astype(float) - centre) / reach
        vectors[leaf] = values
    leaves = [*spaces.discrete_actions, *spaces.continuous_actions]
    return np.hstack([vectors[leaf] for leaf in leaves], dtype=np.float32)


def _masks(rows: Rows, spaces: Spaces, action: np.ndarray, is_step: np.ndarray) -> np.ndarray:
    """Nothing is chosen on a final observation, so there a mask may be empty or absent."""
    parts, masks = spaces.mask_parts, rows.arrays.get(MASK)
    if masks is None:
        log.warning(f"The env has masks and the data have no {MASK}, so there all is allowed.")
        return np.ones((rows.count, sum(parts)), np.uint8)
    rows.require(~np.isnan(masks) | ~is_step[:, None], MASK, "true or false")
    allowed, firsts = masks == 1, np.cumsum([0, *parts[:-1]])
    taken = np.zeros_like(allowed)
    np.put_along_axis(taken, firsts + action[:, : len(parts)].astype(int), is_step[:, None], axis=1)
    rows.require(allowed | ~taken, MASK, "true, since that action was taken")
    allowed[~np.logical_or.reduceat(allowed, firsts, axis=1).all(axis=1)] = True
    return allowed.view(np.uint8)
