"""The kinds of value that settings hold, and the base of every section."""

import dataclasses
import enum
import os
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    WrapValidator,
    model_validator,
)


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _none_for_the_word(value: Any) -> Any:
    return None if _lower_case(value) in ("none", "") else value


PathAsText = BeforeValidator(lambda x: os.fspath(x) if isinstance(x, os.PathLike) else x)
AnyCase = BeforeValidator(_lower_case)
OrNone = BeforeValidator(_none_for_the_word)

Natural = Annotated[int, Field(ge=0, lt=2**62), BeforeValidator(_not_a_flag)]
Count = Annotated[int, Field(ge=1, lt=2**62), BeforeValidator(_not_a_flag)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_a_flag)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_not_a_flag)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_a_flag)]
Fraction = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_a_flag)]
Share = Annotated[Fraction, Field(gt=0)]


@dataclasses.dataclass(frozen=True)
class Schedule:
    """A number that moves from `start` to `end` over `run.steps`."""

    start: float
    end: float

    def at(self, progress: Any) -> Any:
        return self.start + (self.end - self.start) * progress

    def __mul__(self, factor: float) -> "Schedule":
        return Schedule(self.start * factor, self.end * factor)


def _plain_schedule(value: Any) -> Any:
    return dataclasses.asdict(value) if isinstance(value, Schedule) else value


def _number_or_schedule(value: Any, number: Callable[[Any], float]) -> Any:
    if not isinstance(value := _plain_schedule(value), dict):
        return number(value)
    if value.keys() != {"start", "end"} or None in value.values():
        raise ValueError("A schedule should be {start: NUMBER, end: NUMBER}")
    # A number that must be positive may still fall towards zero.
    return Schedule(number(value["start"]), 0.0 if value["end"] == 0 else number(value["end"]))


_Number = TypeVar("_Number")
Scheduled = Annotated[_Number, WrapValidator(_number_or_schedule), PlainSerializer(_plain_schedule)]


class Mark(enum.Enum):
    """What a field may do when a run resumes. One with no mark cannot be given with `--set`."""

    CHANGEABLE = enum.auto()
    INCIDENTAL = enum.auto()  # changeable, and with no effect on what is learnt
    SHAPING = enum.auto()  # a checkpoint would be misread under another value


class Section(BaseModel):
    """A group of settings. `auto` means the same as leaving a key out: tfrl chooses."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _leave_auto_unset(cls, values: Any) -> Any:
        if values is None:
            return {}
        if not isinstance(values, dict):
            return values
        return {
            key: value
            for key, value in values.items()
            if key not in cls.model_fields
            or not (isinstance(value, str) and _lower_case(value) == "auto")
        }
