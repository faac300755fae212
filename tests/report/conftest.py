import pytest

WIRED = """
name: wired
input: {left: [3, 32, 32], right: [3, 32, 32]}
outputs: [head, aux]
layers:
  - sequence: {name: tower, layers: [conv: {out: 8, kernel: 3, padding: 1}, relu, max_pool: 2]}
  - concat: [identity, [use: right, reuse: tower]]
  - conv: {name: a, out: 8}
  - conv: {name: b, kernel: 3, padding: 1}
  - conv: {name: c, repeat: 3}
  - add: [use: a, identity, conv]
  - multiply: {name: gate, branches: {map: identity, other: [use: b, sigmoid]}}
  - sequence: {name: aux, layers: [global_avg_pool, linear: 4]}
  - use: gate
  - flatten
  - linear: {name: head, out: 4}
"""

HOSTILE = r"""
name: "</script><img src=x onerror=alert(1)> \e[31m|=1+1"
description: "</title></style></template><script>alert(2)</script> \e]0;title\a 한국어 [a](b)"
input: [3, 8, 8]
layers:
  - conv: {name: first, out: 4}  # </code><script>alert(3)</script>
  - relu
"""


@pytest.fixture
def wired(spec_file):
    """Two inputs, two outputs, shared weights and long skips that interleave."""
    return spec_file(WIRED, "wired.yaml")


@pytest.fixture
def hostile(spec_file):
    return spec_file(HOSTILE, "hostile.yaml")


@pytest.fixture
def visit(browser):
    """Opens a file offline. Any console message, error, dialog or request fails the test."""
    context, trouble = browser.new_context(offline=True), []

    def open_file(path):
        page = context.new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, trouble.append)
        own = ("data:", path.as_uri())
        page.on("request", lambda request: request.url.startswith(own) or trouble.append(request))
        page.goto(path.as_uri())
        return page

    yield open_file
    context.close()
    assert trouble == []
