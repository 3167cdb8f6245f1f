from samples import normal, size_of


def reduce(params, rows, columns):
    # All are negative, so a maximum that starts from 0 is wrong.
    values = normal(params["dtype"], rows, columns, offset=-9)
    return {
        "workgroups": rows,
        "inputs": {"params": {"columns": columns}, "values": values},
        "expected": {"result": values.sum(1) if params["op"] == "sum" else values.max(1)},
        "bytes": values.size * size_of(params["dtype"]),
    }


def test_one_column(params):
    return reduce(params, 2, 1)


def test_ragged_rows(params):
    return reduce(params, 3, 2 * params["workgroup_size"] + 44)


def bench_256x4096(params):
    return reduce(params, 256, 4096)
