import ast
import re

import pytest

from cudalab.catalog import find_lab
from cudalab.report.reflow import reflowed

LABS = find_lab("1").folder.parent


def test_python_is_broken_in_brackets_or_with_a_backslash():
    code = 'if x:\n    assert close(first, second), "a, b (c"  # They must be equal, or so\n'
    assert reflowed(code, "python", 36) == (
        'if x:\n    # They must be equal, or so\n    assert close(first, second), \\\n        "a, b (c"\n'
    )
    assert reflowed("total = add(first, second)", "python", 20) == "total = add(first,\n    second)"


@pytest.mark.parametrize(
    "lexer, code",
    [
        ("python", 'x="""a b c d e f g h\ni j k l m n o p q # r"""'),
        ("cuda", "#define TWICE(x) x + \\\n x + 0 + 0 + 0 + 0 + 0"),
        ("diff", "+first, second, third, fourth"),
    ],
)
def test_what_cannot_be_broken_is_left(lexer, code):
    assert reflowed(code, lexer, 12) == code


@pytest.mark.parametrize("width", [30, 80])
def test_every_labs_program_stays_the_same_program(width):
    def tokens(code):
        return re.findall(r'"(?:\\.|[^"\\\n])*"|#.*|\w+|[^\w\s(]+|\(', re.sub("//.*", "", code))

    def tree(code):
        module = ast.parse(code)
        docstring = ast.get_docstring(module) or ""
        return docstring.split(), list(map(ast.dump, module.body[bool(docstring) :]))

    programs = [*LABS.glob("**/broken.*"), *LABS.glob("**/solution.*")]
    for path in (path for path in programs if path.suffix in (".py", ".cu")):
        code = path.read_text(encoding="utf-8")
        if path.suffix == ".py":
            assert tree(reflowed(code, "python", width)) == tree(code), path
        else:
            assert tokens(reflowed(code, "cuda", width)) == tokens(code), path
