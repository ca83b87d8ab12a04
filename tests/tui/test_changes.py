from cudalab.tui.changes import changed_lines, unified_diff_lines


def marks(line):
    return [line.plain[span.start : span.end] for span in line.spans if "reverse" in str(span.style)]


def test_only_the_words_that_changed_are_marked_in_the_lines_that_are_alike():
    removed, added = changed_lines(
        ["copy(data, flag, work)"], ["side = Stream()", "copy(data, flag, side, late=True)"]
    )
    assert list(map(marks, removed + added)) == [["work"], [], ["side, late=True"]]


def test_a_unified_diff_keeps_its_lines():
    diff = "--- a.cu\n+++ b.cu\n@@ -1,2 +1,2 @@\n same\n-f(int *flag);\n+f(volatile int *flag);\n+++n;\n+"
    lines = list(unified_diff_lines(diff))
    assert [line.plain for line in lines] == diff.splitlines()
    assert [word for line in lines for word in marks(line)] == ["volatile"]
