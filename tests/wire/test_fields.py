"""The quick way to pick plain paths, against JMESPath itself."""

import json

import jmespath
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamphi.wire import fields

DOCUMENTS = st.recursive(
    st.sampled_from([None, 0, False, "", "x", [1]]),
    lambda inner: st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=6,
)


@pytest.mark.parametrize("expression", ["a", "a.b", "not_null(a, b)", "not_null(a.b, c, b.a.c)"])
@given(st.dictionaries(st.sampled_from("abc"), DOCUMENTS))
def test_a_plain_path_finds_what_jmespath_does(expression, document):
    message = fields.LazyMessage("t", json.dumps(document).encode(), False, None, 16)
    found = fields.optional(fields.field(expression), message)
    assert json.dumps(found) == json.dumps(jmespath.search(expression, document))
