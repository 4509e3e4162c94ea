"""A run's TensorBoard log."""

import io
import os
import textwrap
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.hparams import summary_v2 as hparams
from tensorboard.plugins.text.summary_v2 import text_pb

from tfrl.config import yaml_text
from tfrl.config.loading import dotted
from tfrl.config.settings import Config
from tfrl.errors import RunError
from tfrl.runtime import for_tensorflow

_FILES = "events.out.tfevents.*.tfrl.*"
# TensorBoard keeps the first settings that it reads, so they have a file that sorts first.
_HPARAMS_FILE = "events.out.tfevents.0.hparams"


class SummaryWriter:
    """`kept` is an earlier `state()`. What was logged after it is cut, so curves do not fork."""

    def __init__(self, folder: Path, kept: Mapping[str, int]) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)
        for path in folder.glob(_FILES):
            if path.name not in kept:
                path.unlink()
            elif path.stat().st_size > kept[path.name]:
                os.truncate(path, kept[path.name])
        self._writer = self._open(f"events.out.tfevents.{int(time.time())}.tfrl.{len(kept):04d}")

    def config(self, config: Config, step: int) -> None:
        values = config.model_dump()
        # Indented, Markdown shows the text as it is, whatever the user wrote in it.
        self._summary(text_pb("config", textwrap.indent(yaml_text.dump(values), "    ")), step)
        flat = {
            key: value if isinstance(value, bool | int | float | str) else str(value)
            for key, value in dotted(values).items()
        }
        with self._open(_HPARAMS_FILE) as writer:
            # With an empty id, TensorBoard names the row after the run, and not by a hash.
            _write(writer, Event(summary=hparams.hparams_pb(flat, trial_id="")))

    def scalars(self, values: Mapping[str, float], step: int) -> None:
        entries = [Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()]
        self._summary(Summary(value=entries), step)

    def histograms(self, variables: Mapping[str, tf.Variable], step: int) -> None:
        trained = {name: x.numpy() for name, x in variables.items() if x.trainable}
        entries = [
            Summary.Value(tag=f"weights/{k}", histo=_histogram(x)) for k, x in trained.items()
        ]
        self._summary(Summary(value=entries), step)

    def clip(self, frames: Sequence[np.ndarray], rate: float, step: int) -> None:
        """TensorBoard has no video, but its image tab plays a GIF."""
        from PIL import Image

        first, *rest = map(Image.fromarray, frames)
        data = io.BytesIO()
        first.save(data, "GIF", save_all=True, append_images=rest, duration=1000 / rate, loop=0)
        image = Summary.Image(
            height=first.height, width=first.width, encoded_image_string=data.getvalue()
        )
        self._summary(Summary(value=[Summary.Value(tag="eval/video", image=image)]), step)

    def state(self) -> dict[str, int]:
        return {path.name: path.stat().st_size for path in self.folder.glob(_FILES)}

    def close(self) -> None:
        try:
            self._writer.close()
        except tf.errors.OpError:
            return  # `_write` has reported it

    def _open(self, name: str) -> tf.io.TFRecordWriter:
        with for_tensorflow(self.folder) as folder:
            writer = tf.io.TFRecordWriter(f"{folder}/{name}")
        _write(writer, Event(file_version="brain.Event:2"))
        return writer

    def _summary(self, summary: Summary, step: int) -> None:
        _write(self._writer, Event(step=step, summary=summary))


def _write(writer: tf.io.TFRecordWriter, event: Event) -> None:
    event.wall_time = time.time()
    try:
        writer.write(event.SerializeToString())
        writer.flush()
    except tf.errors.OpError as error:
        raise RunError(f"Cannot write the TensorBoard log: {error.message}") from error


def _histogram(values: np.ndarray) -> HistogramProto:
    counts, edges = np.histogram(values.astype(np.float64), bins=30)
    return HistogramProto(
        min=edges[0], max=edges[-1], num=values.size, bucket_limit=edges[1:], bucket=counts
    )
