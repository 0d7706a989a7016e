import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gridwright.analysis.labels import distinct_rows, rows_by

values = st.sampled_from([-1, 0, 1, 7, 2**31, 2**61])


def test_rows_by_takes_labels_of_any_size():
    found = {label: rows.tolist() for label, rows in rows_by(np.array([2**40, -1, 2**40]))}
    assert found == {-1: [1], 2**40: [0, 2]}


@given(st.lists(st.tuples(values, values, values), max_size=20))
def test_distinct_rows_finds_each_combination_once(rows):
    example, combination = distinct_rows(*np.array(rows, np.int64).reshape(-1, 3).T)
    assert len(example) == len(set(rows))
    assert [rows[example[index]] for index in combination] == rows
