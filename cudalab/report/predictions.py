"""A lab's question, and the verdict on an answer, as Markdown."""

from cudalab.catalog.manifest import Prediction


def question_markdown(asked: Prediction) -> str:
    choices = (f"- ({number}) {choice}" for number, choice in enumerate(asked.choices, 1))
    return f"{asked.question}\n\n" + "\n".join(choices)


def verdict_markdown(asked: Prediction, choice: int) -> str:
    if choice == asked.answer:
        return f"**Right:** {_explained(asked, choice)}"
    return f"**Not** {_explained(asked, choice)}\n\n**The answer is** {_explained(asked, asked.answer)}"


def answer_key_markdown(asked: Prediction) -> str:
    """The answer, and then each wrong choice that has a reason."""
    wrong = (f"**Not** {_explained(asked, int(number))}" for number in sorted(asked.why_not))
    return "\n\n".join((f"**The answer is** {_explained(asked, asked.answer)}", *wrong))


def _explained(asked: Prediction, choice: int) -> str:
    why = asked.because if choice == asked.answer else asked.why_not.get(str(choice), "")
    return f"({choice}) {asked.choices[choice - 1]}\n\n{why}".rstrip()
