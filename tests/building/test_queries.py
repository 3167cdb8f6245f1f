"""The database: what a query depends on, when it runs again, and what the cache keeps."""

import json
import os
import pickle
import random

import pytest

from wgslbuild.base.diagnostics import InputError, TransientError
from wgslbuild.inputs.db.cache import Cache, Row
from wgslbuild.inputs.db.query import ByValue, Database, query, stored_query
from wgslbuild.inputs.db.store import Task

runs = []


@query
def words(db, name):
    runs.append("words")
    return (db.files.read(name) or b"").decode().split()


@query
def count(db, name):
    runs.append("count")
    return len(words(db, name))


@stored_query("expand")
def expand(db, name):
    """A word that starts with @ includes a file."""
    runs.append(name)
    if "slow" in (own := words(db, name)):
        raise TransientError("out of time")
    if "bad" in own:
        raise InputError("bad word", file=name)
    return [part for word in own for part in (expand(db, word[1:]) if word[0] == "@" else [word])]


@pytest.fixture
def root(tmp_path):
    runs.clear()
    return tmp_path


def cached(root):
    db = Database(str(root))
    db.store.cache = Cache(str(root / "cache"))
    return db


def in_a_new_process(root, name):
    db = cached(root)
    try:
        return expand(db, name)
    finally:
        db.store.cache.flush()


def test_an_equal_result_stops_a_change(root):
    db = Database(str(root))
    for text, expected in (("a b", ["count", "words"]), ("a  b", ["words"]), ("a  b", [])):
        (root / "f").write_text(text)
        db.begin()
        runs.clear()
        assert (count(db, "f"), runs) == (2, expected)


def test_a_file_has_one_content_for_a_whole_run(root):
    db = Database(str(root))
    assert db.files.read("f") is None
    (root / "f").write_text("a")
    assert count(db, "f") == 0
    db.begin()
    assert count(db, "f") == 1


def test_a_stored_result_is_found_by_what_it_read_in_any_folder(root):
    (root / "one").mkdir()
    (root / "one/main").write_text("@part")
    for text in ("x", "y", "x"):
        (root / "one/part").write_text(text)
        runs.clear()
        assert in_a_new_process(root / "one", "main") == [text]
    os.rename(root / "one", root / "two")
    assert (in_a_new_process(root / "two", "main"), runs) == (["x"], [])


@pytest.mark.parametrize(
    ("word", "error", "again"), [("bad", InputError, 0), ("slow", TransientError, 1)]
)
def test_a_fault_is_kept_unless_it_is_transient(root, word, error, again):
    (root / "main").write_text("@part")
    (root / "part").write_text(word)
    for _ in range(2):
        runs.clear()
        with pytest.raises(error):
            in_a_new_process(root, "main")
    assert runs.count("main") == again


def test_values_that_python_holds_equal_are_different_arguments():
    assert len({ByValue({"n": value}) for value in (1, 1.0, True, 1)}) == 3


def test_a_result_that_python_holds_equal_is_still_a_change(root):
    parse = query(lambda db: json.loads(db.files.text("f")))
    show = query(lambda db: json.dumps(parse(db)))
    db = Database(str(root))
    for text in ('{"a": 1, "b": 2}', '{"a": true, "b": 2}', '{"b": 2, "a": true}'):
        (root / "f").write_text(text)
        db.begin()
        assert show(db) == text


def test_another_build_can_write_to_the_cache_while_a_query_runs(root):
    (root / "main").write_text("x")
    in_a_new_process(root, "main")
    db, other = cached(root), cached(root)

    @stored_query()
    def slow(db):
        expand(other, "new")
        other.store.cache.flush()

    with db.store.cache.reading():
        expand(db, "main")
        slow(db)
    runs.clear()
    assert (in_a_new_process(root, "new"), runs) == ([], [])


def test_a_cache_entry_cannot_run_code(root):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(root / "ran"),)

    db, task = cached(root), Task("step", {})
    db.store.cache.put(task.key, task.step, Row(pickle.dumps(Marker()), remote=False))
    assert db.store.load(task) is None
    assert not (root / "ran").exists()


@pytest.mark.parametrize("seed", range(5))
def test_any_graph_gives_what_a_fresh_database_gives(root, seed):
    rng, warm = random.Random(seed), cached(root)
    for _ in range(60):
        number = rng.randrange(6)
        choices = ["x", "y", *(f"@f{later}" for later in range(number + 1, 7))]
        (root / f"f{number}").write_text(" ".join(rng.choices(choices, k=rng.randrange(3))))
        if rng.random() < 0.2:
            os.remove(root / f"f{number}")
        name = f"f{rng.randrange(3)}"
        warm.begin()
        expected = expand(Database(str(root)), name)
        assert expand(warm, name) == in_a_new_process(root, name) == expected
        warm.sweep()
        warm.store.cache.flush()
