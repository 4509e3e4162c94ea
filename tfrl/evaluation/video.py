"""Pictures of a policy at play."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import gymnasium as gym
import numpy as np

from tfrl.envs.factory import EnvFactory
from tfrl.errors import InputError, import_extra, missing_extra
from tfrl.runs.files import check_destination

_FORMATS = (".mp4", ".webm", ".gif")


def open_drawing_env(factory: EnvFactory) -> gym.Env:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    try:
        env = factory(render_mode="rgb_array")
    except InputError as error:
        raise InputError(f"Video needs render_mode='rgb_array'. {error}") from error
    try:
        return ready_to_draw(env)
    except BaseException:
        env.close()
        raise


def ready_to_draw(env: gym.Env) -> gym.Env:
    import_extra("imageio_ffmpeg", "video", "Recording video")
    env.reset(seed=0)
    frame_of(env)
    return env


def frame_of(env: gym.Env) -> np.ndarray:
    try:
        frame = np.asarray(env.render())
    except gym.error.DependencyNotInstalled as error:
        raise missing_extra("video", "Recording video") from error
    except Exception as error:
        raise InputError(f"The env's render raised {type(error).__name__}: {error}") from error
    if frame.ndim != 3 or frame.shape[2] != 3:
        raise InputError(f"The env drew an array of shape {frame.shape}; video needs (H, W, 3).")
    return frame.astype(np.uint8)


def frame_rate(env: gym.Env) -> float:
    return env.metadata.get("render_fps") or 30


def check_video_path(path: Path) -> None:
    check_destination(path, "a video", _FORMATS)


@contextlib.contextmanager
def recording(path: Path, env: gym.Env) -> Iterator[Callable[[], None]]:
    """Gives a function that adds what the env shows now. Frames stream to the file."""
    import imageio_ffmpeg

    height, width, _ = frame_of(env).shape
    codec = {".mp4": "libx264", ".webm": "libvpx-vp9", ".gif": "gif"}[path.suffix.lower()]
    writer = imageio_ffmpeg.write_frames(
        str(path.resolve()),
        (width, height),
        fps=frame_rate(env),
        codec=codec,
        pix_fmt_out="rgb8" if codec == "gif" else "yuv420p",
        macro_block_size=2,
        ffmpeg_log_level="error",
    )
    with contextlib.closing(writer):
        writer.send(None)
        yield lambda: writer.send(np.ascontiguousarray(frame_of(env)))
