"""Tables as people save them give the dataset of a clean one, or a message that names the cause."""

import gzip
import json

import duckdb
import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfrl import InputError
from tfrl.config.sections import DataSettings
from tfrl.datasets.dataset import UNFINISHED
from tfrl.datasets.loading import load_dataset
from tfrl.envs.steps import RESET, RUNNING, TERMINATED, TRUNCATED
from tfrl.spaces import Spaces

HEADER = "episode,step,observation_0,observation_1,action,reward,terminated"
ROWS = [
    "1,0,0.5,10,0,1.5,0",
    "1,1,0.25,11,2,-1,1",
    "2,0,-0.5,12,1,2,0",
    "2,1,0.75,13,1,4,0",
    "2,2,0.125,14,,,",
    "3,0,1.5,15,0,8,0",
]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"
SPACES = Spaces(gym.spaces.Box(-99, 99, (2,)), gym.spaces.Discrete(3))


@pytest.fixture
def load(tmp_path):
    def load(content, name="logs.csv", spaces=SPACES, **keys):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(DataSettings(path=path, **keys), spaces)

    return load


def by_line(change, header=None):
    return "\n".join([(header or change)(HEADER), *map(change, ROWS)])


def episodes_of(dataset):
    """Each as rows of the second observed entry, the action, the reward and the status."""
    columns = dataset.inputs["observation"][dataset.order, 1], dataset.action[:, 0]
    rows = np.column_stack([*columns, dataset.reward, dataset.status])
    return sorted(episode.tolist() for episode in np.split(rows, dataset.starts[1:]))


def test_the_three_ways_in_which_an_episode_ends(load):
    dataset = load(CLEAN)
    assert episodes_of(dataset) == [
        [[10, 0, 1.5, RUNNING], [11, 2, -1, TERMINATED], [11, 0, 0, RESET]],
        [[12, 1, 2, RUNNING], [13, 1, 4, TRUNCATED], [14, 0, 0, RESET]],
        [[15, 0, 8, UNFINISHED], [15, 0, 0, RESET]],
    ]
    assert (dataset.steps, sorted(dataset.returns)) == (5, [0.5, 6, 8])


SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": by_line(lambda x: '"' + x.replace(",", '","').replace(".", ",") + '"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "spreadsheet": "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n") + ";;;;;;\r\n" * 3,
    "capitals": CLEAN.replace(HEADER, HEADER.title()),
    "spaces": CLEAN.replace(",", ", "),
    "extra columns": by_line(lambda x: f'"#a, ""b""\nc",{x},7', lambda x: f"note,{x},shift"),
    "an index": by_line(lambda x: f"0,{x}", lambda x: f",{x}"),
    "names": by_line(lambda x: f"día {x}", str),
    "empty rows": CLEAN.replace("\n", "\n\n").replace("\n3", "\n,,,,,,\n3"),
    "an empty first line": "\n" + CLEAN,
    "two files end to end": CLEAN.replace("\n3,", f"\n{HEADER}\n3,"),
    "NA for nothing": CLEAN.replace("14,,,", "14,NA,NA,NA"),
    "minus zero": CLEAN.replace("10,0,", "10,-0.0,"),
    "backwards": "\n".join([HEADER, *reversed(ROWS)]),
    "words for flags": CLEAN.replace(",0\n", ", False\n").replace(",1\n", ",TRUE\n"),
    "floats for choices": CLEAN.replace("11,2,", "11,2.0,"),
    "no steps": by_line(lambda x: ",".join(np.delete(x.split(","), 1))),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_as_people_save_it(load, way):
    dataset = load(SAVED[way])
    assert episodes_of(dataset) == episodes_of(load(CLEAN))
    assert dataset.fingerprint == load(CLEAN).fingerprint


@settings(max_examples=10)
@given(rows=st.permutations(ROWS), cut=st.integers(1, len(ROWS) - 1))
def test_rows_may_be_in_any_order_and_in_any_file(tmp_path, load, rows, cut):
    for index, part in enumerate([rows[:cut], rows[cut:]]):
        (tmp_path / f"part-{index}.csv").write_text("\n".join([HEADER, *part]))
    dataset = load_dataset(DataSettings(path=tmp_path / "part-*.csv"), SPACES)
    assert dataset.fingerprint == load(CLEAN).fingerprint


def test_files_that_each_count_their_episodes_from_one(tmp_path):
    for name in ("may.csv", "june.csv"):
        (tmp_path / name).write_text(CLEAN)
    assert len(load_dataset(DataSettings(path=tmp_path / "*.csv"), SPACES).returns) == 6


@pytest.mark.parametrize("name", ["a [1].parquet", "b.jsonl"])
@pytest.mark.parametrize("observation", ["observation_0, observation_1", "lists"])
def test_other_formats(tmp_path, load, name, observation):
    expected = load(CLEAN).fingerprint
    columns = observation.replace("lists", "[observation_0, observation_1] AS observation")
    query = f"SELECT {columns}, * EXCLUDE (observation_0, observation_1) FROM '{tmp_path}/logs.csv'"
    duckdb.sql(f"COPY ({query}) TO '{tmp_path / name}'")
    assert load_dataset(DataSettings(path=tmp_path / name), SPACES).fingerprint == expected


def test_late_lines_of_json_may_hold_what_the_first_do_not(load):
    first = {"episode": 1, "observation": [0, 0], "action": 0, "reward": 0}
    last = first | {"episode": "last", "observation": [0, 0.5], "reward": 0.25}
    text = "\n".join(map(json.dumps, [first] * 30_000 + [last]))
    assert episodes_of(load(text, "a.jsonl"))[1][0] == [0.5, 0, 0.25, UNFINISHED]
    with pytest.raises(InputError, match="'terminated' of row 1 is empty"):
        load(text[:-1] + ', "terminated": true}', "b.jsonl")


def test_a_folders_name_says_nothing_of_a_column(tmp_path, load):
    (tmp_path / "reward=2024-01-01").mkdir()
    line = json.dumps({"episode": 1, "observation": [0, 0], "action": 0, "reward": 1.5})
    assert list(load(line, "reward=2024-01-01/logs.jsonl").returns) == [1.5]


@pytest.mark.parametrize("content", ["\n", "7\n", "{}\n", '{"episode": 1', '{"a": 1, "A": 2}'])
def test_json_that_holds_no_steps(load, content):
    with pytest.raises(InputError, match=r"logs\.jsonl"):
        load(content, "logs.jsonl")


def test_a_compressed_table(load):
    assert load(gzip.compress(CLEAN.encode()), "a.csv.gz").fingerprint == load(CLEAN).fingerprint


def test_other_names_for_the_columns(load):
    renamed = CLEAN.replace(HEADER, "Day,step,Level,Flow (l/s),Valve,Profit,terminated")
    keys = {"episode": "day", "observation": ["Level", "Flow (l/s)"], "action": "Valve"}
    assert load(renamed, reward="Profit", **keys).fingerprint == load(CLEAN).fingerprint


def test_any_change_of_a_number_changes_the_fingerprint(load):
    changes = [("0.75", "0.7"), ("13,1", "13,2"), (",4,", ",5,"), ("8,0", "8,1"), ("14", "9")]
    prints = {load(CLEAN.replace(*change)).fingerprint for change in [("", ""), *changes]}
    assert len(prints) == 6


def test_missing_steps_cut_an_episode(load, messages):
    rows = [f"1,{step},0,{step},0,1,0" for step in (0, 1, 2, 7, 8)]
    assert sorted(load("\n".join([HEADER, *rows])).returns) == [2, 3]
    assert messages == ["Episodes are cut where steps are missing. Such gaps: 1."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.75", ""), "'observation_0' of row 4 below the header is empty"),
        (CLEAN.replace("0.75", "NaN"), "'observation_0' of row 4 below the header is 'NaN'"),
        (CLEAN.replace("0.75", "1e99"), "'observation_0' of row 4 .* a finite number"),
        (CLEAN.replace(",4,", ",n/a,"), "'reward' of row 4 below the header is 'n/a'"),
        (CLEAN.replace("15,0,8", "15,ERR,ERR"), "'reward' of row 6 below the header is 'ERR'"),
        (SAVED["decimal commas"].replace("0,75", "0.75"), "other numbers have decimal commas"),
        (CLEAN.replace("13,1", "13,3"), "'action' of row 4 .* '3'; expected .* from 0 to 2"),
        (CLEAN.replace("13,1", "13,0.5"), "'action' of row 4 .* a whole number"),
        (CLEAN.replace("12,1", "12,"), "'action' of row 3 below the header is empty"),
        (CLEAN.replace("\n3,", "\n,"), "'episode' of row 6 below the header is empty"),
        (CLEAN.replace("2,1,0.75", "2,0,0.75"), "'step' of row 4 .* each step of an episode once"),
        (CLEAN.replace("1.5,0\n", "1.5,1\n"), "'terminated' of row 1 .* the episode continues"),
        (CLEAN.replace("1.5,0\n", "1.5,maybe\n"), "'terminated' of row 1 .* true or false"),
        (CLEAN.replace(",13,", ',"1,300",'), "'observation_1' of row 4 .* decimals or thousands"),
        (CLEAN.replace(".", ","), "more cells than its header.* decimal commas"),
        ("Plant 7\n" + CLEAN, "in row 2, below the title 'Plant 7'"),
        ("Plant 7,,,,,,\n,,,,,,\n" + CLEAN, "in row 3, below the title 'Plant 7'"),
        (CLEAN.replace("reward", "profit"), "no column 'reward'.* set data.reward"),
        (CLEAN.replace("observation_1", "x"), "no column 'observation_1'"),
        (by_line(lambda x: f"{x},1", lambda x: f"{x},observation_2"), "a column too many"),
        (by_line(lambda x: f"{x},1", lambda x: f"{x},Reward"), "a column too many for 'reward'"),
        (CLEAN.replace("3,0,", "día,0,").encode("cp1252"), "Save it as UTF-8"),
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        (CLEAN.replace("14,,,", "14"), "Line: 6 .* Expected Number of Columns: 7 Found: 4"),
        (HEADER, "no rows"),
        ("", "is empty"),
    ],
)
def test_what_is_wrong_is_named(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


MASKED = """episode,observation,action,reward,action_mask_0,action_mask_1,action_mask_2
a,1,0,1,1,0,1
a,2,1,1,1,1,0
a,3,,,,,
"""


def test_with_no_env_the_spaces_come_from_the_table(load):
    assert load(CLEAN, spaces=None).spaces.action_space == gym.spaces.Discrete(3)
    assert load(MASKED, spaces=None).spaces.action_space == gym.spaces.Discrete(3)
    amounts = load(CLEAN.replace("11,2,", "11,2.5,"), spaces=None)
    assert amounts.spaces.action_space == gym.spaces.Box(0, 2.5, (1,))
    told = load(CLEAN, spaces=None, action_space={"low": -2, "high": 2})
    assert sorted(told.action[told.status != RESET, 0]) == [0, 0, 0.5, 0.5, 1]


def test_with_no_env_no_named_column_is_lost(load):
    table = "episode,observation_Außen,Observation_CO2 (%),action_fan speed,reward\na,1,2,0.5,1"
    spaces = load(table, spaces=None).spaces
    assert (len(spaces.observations), len(spaces.actions)) == (2, 1)


def test_a_folders_name_is_no_column(tmp_path, load):
    (tmp_path / "action=1").mkdir()
    assert load(CLEAN, "action=1/a.csv").fingerprint == load(CLEAN).fingerprint


def test_a_guessed_action_space_is_in_the_fingerprint(load):
    tables = (f"episode,observation,action,reward\na,1,0,1\na,1,{most},1" for most in (0.5, 1.5))
    assert len({load(table, spaces=None).fingerprint for table in tables}) == 2


def test_an_action_that_its_mask_forbids(load):
    with pytest.raises(InputError, match=r"'action_mask_1' of row 2 .* that action was taken"):
        load(MASKED.replace("1,1,0\n", "1,0,1\n"), spaces=None)


def test_data_that_cannot_fit_are_refused_unread(load, monkeypatch):
    monkeypatch.setattr("tfrl.datasets.rows.machine_memory", lambda: 500)
    monkeypatch.delattr("tfrl.datasets.tables.Table.blocks")
    with pytest.raises(InputError, match="about 7 rows, which would need"):
        load(CLEAN)


def test_running_returns(load):
    dataset, expected, total = load(CLEAN), [], 0
    for reward, status in zip(dataset.reward, dataset.status, strict=True):
        expected.append(total := 0.9 * total + reward)
        total *= status != RESET
    np.testing.assert_allclose(dataset.running_returns(0.9), expected, rtol=1e-6)
