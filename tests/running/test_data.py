"""Making a case's arrays, laying them out in buffers, and comparing what comes back."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra import numpy as arrays
from hypothesis.strategies import sampled_from

from wgslbuild.base.diagnostics import InputError
from wgslbuild.packages.hub.cases import CaseTensor
from wgslbuild.packages.hub.dtypes import DTYPES
from wgslbuild.packages.hub.planning.plan import BoundTensor
from wgslbuild.running.cases import tensors
from wgslbuild.running.cases.comparison import Tolerance, worst_element
from wgslbuild.running.cases.generators import generate, to_values

NAN, INF = float("nan"), float("inf")


def make(dtype, count, data=None, dist=None):
    return generate("x", CaseTensor(dtype, (count,), data, dist, 0, 0, False, True))


@pytest.mark.parametrize(
    ("dtype", "data", "expected"),
    [
        ("int64", {"kind": "cycle", "values": ["9223372036854775807", -1]}, [2**63 - 1, -1] * 2),
        ("float16", {"kind": "negativeInfinity"}, [-INF, -INF]),
        ("float32", {"kind": "constant", "value": "Infinity"}, [INF]),
        ("float32", {"kind": "linspace", "start": -1, "end": 1}, [-1, -0.5, 0, 0.5, 1]),
        ("int8", {"kind": "linspace", "start": 0, "end": 10}, [0, 3, 7, 10]),
        ("bool", {"kind": "values", "values": [0, 1]}, [False, True]),
        ("float32", {"kind": "fillFloat32", "sinStep": 1, "cosStep": 1, "offset": 2}, [2.5]),
    ],
)
def test_data_kinds(dtype, data, expected):
    made = make(dtype, len(expected), data)
    assert (made.dtype, made.tolist()) == (dtype, expected)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("uint8", 256), ("int8", -129), ("bool", 2), ("int32", 1.5), ("int64", 2**63), ("int32", [1])],
)
def test_a_value_that_its_type_cannot_hold_is_refused_and_not_wrapped(dtype, value):
    with pytest.raises(InputError, match="the data of 'x' is wrong"):
        make(dtype, 1, {"kind": "values", "values": [value]})


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", ["normal", "uniform", "randint", "linearMod", "empty", None])
def test_every_distribution_fills_every_type_the_same_way_each_time(dtype, kind):
    dist = kind and {"dist": kind, "seed": 3, "scale": 2, "min": 0, "max": 2, "mod": 2}
    first, second = (make(dtype, 64, dist=dist) for _ in range(2))
    assert first.dtype == dtype and (first == second).all()
    assert (len(set(first.tolist())) == 1) == (kind == "empty")


@settings(derandomize=True, deadline=None, database=None)
@given(arrays.arrays(sampled_from(sorted(DTYPES)), 8))
def test_recorded_values_read_back_exactly(array):
    values = json.loads(json.dumps(to_values(array), allow_nan=False))
    again = make(array.dtype.name, 8, {"kind": "values", "values": values})
    assert list(map(str, again)) == list(map(str, array))


@pytest.mark.parametrize(
    ("dtype", "storage", "more", "values", "words"),
    [
        ("int8", "int8", {}, [-2, 3], [0xFFFFFFFE, 3]),
        ("bool", "bool", {}, [True], [1]),
        ("uint8", "uint8", {"packed": True}, [1, 2, 3, 255], [0xFF030201]),
        ("float16", "float16", {}, [1, -2], [0xC0003C00]),
        ("int64", "int64", {}, [2**32 + 5], [5, 1]),
        ("int64", "int32", {"narrowing": "saturating"}, [2**40, -1], [0x7FFFFFFF, 0xFFFFFFFF]),
    ],
)
def test_how_each_type_lies_in_a_buffer(dtype, storage, more, values, words):
    port = BoundTensor(dtype, storage, (len(values),), False, None)._replace(**more)
    data = tensors.as_stored("x", np.array(values, dtype), port).tobytes()
    assert np.frombuffer(data, "<u4").tolist() == words


def test_checked_narrowing_refuses_what_does_not_fit():
    with pytest.raises(InputError, match="outside its storage type"):
        tensors.as_stored(
            "x", np.array([-1]), BoundTensor("int64", "uint32", (1,), False, "checked")
        )


@pytest.mark.parametrize(
    ("actual", "expected", "tolerance", "passes"),
    [
        (1.5, 1.0, Tolerance(0.25, 0.25), True),
        (1.5001, 1.0, Tolerance(0.25, 0.25), False),
        (-0.0, 0.0, Tolerance(), True),
        (INF, INF, Tolerance(), True),
        (-INF, INF, Tolerance(1, 1), False),
        (3e38, INF, Tolerance(1, 1), False),
        (NAN, NAN, Tolerance(), False),
        (NAN, NAN, Tolerance(allow_nan=True), True),
        (NAN, 1.0, Tolerance(9, 9, allow_nan=True), False),
        (1.0, NAN, Tolerance(9, 9, allow_nan=True), False),
    ],
)
def test_floats(actual, expected, tolerance, passes):
    assert (
        worst_element(np.float32([actual]), np.float32([expected]), tolerance) is None
    ) == passes


def test_integers_are_exact_beyond_what_a_double_holds_and_beyond_their_narrow_type():
    assert worst_element(np.int64([2**62 + 1]), np.int64([2**62]), Tolerance(9, 9))
    _, wrong = worst_element(np.int32([128]), np.int8([-128]), Tolerance())
    assert "is 128, expected -128" in wrong


def test_the_worst_element_is_the_one_furthest_beyond_its_own_tolerance():
    _, wrong = worst_element(
        np.float32([[1090, 2], [4, 1]]), np.float32([[1000, 1], [1, 1]]), Tolerance(0, 0.1)
    )
    assert wrong == (
        "worst index [1, 0] is 4.0, expected 1.0, tolerance 0 + 0.1 * |expected|; 2 of 4 wrong"
    )


def test_poison_is_never_a_value_that_is_expected():
    element = tensors.element_type("uint32")
    expected = np.frombuffer(tensors.poison(element), element)
    assert tensors.poison(element, expected) != expected.tobytes()
