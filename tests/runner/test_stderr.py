from cudalab.runner.stderr import without_installation

PRINTED = """\
/build/aten/Loss.cu:245: loss_kernel: block: [0,0,0], thread: [3,0,0] Assertion `t < a / b` failed.
/env/site-packages/torch/cuda/memory.py:12: UserWarning: a warning about /dev/null
C:\\My labs\\broken.py:3: UserWarning: another
Traceback (most recent call last):
  File "/home/me/labs/broken.py", line 17, in evaluate
    loss = F.cross_entropy(logits, labels)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  File "/env/site-packages/torch/nn/functional.py", line 3504, in cross_entropy
    return the_librarys_own(
           ^^^^^^^^^^^^^^^^^
RuntimeError: see https://docs.nvidia.com/cuda/index.html
"""
KEPT = """\
Loss.cu:245: loss_kernel: block: [0,0,0], thread: [3,0,0] Assertion `t < a / b` failed.
memory.py:12: UserWarning: a warning about /dev/null
broken.py:3: UserWarning: another
Traceback (most recent call last):
  File "broken.py", line 17, in evaluate
    loss = F.cross_entropy(logits, labels)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  File "functional.py", line 3504, in cross_entropy
RuntimeError: see https://docs.nvidia.com/cuda/index.html
"""


def test_folders_and_a_librarys_source_are_taken_out():
    assert without_installation(PRINTED) == KEPT
