from softmax_lab.templating import render


def test_values_are_escaped_and_code_spans_become_code():
    page = render("<p>{{ plain }}</p>\n  <p>{{ text | prose }}</p>", plain="<b>", text="use `a < b`")
    assert page == "<p>&lt;b&gt;</p><p>use <code>a &lt; b</code></p>"
