"""Asks a lab's question under its program, and says how the answer fared."""

from typing import ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.screen import Screen
from textual.widgets import OptionList, Static

from cudalab.catalog.lab import Lab
from cudalab.catalog.languages import LANGUAGES
from cudalab.catalog.manifest import Prediction
from cudalab.report.blocks import prose
from cudalab.tui.lesson import ProgramPage
from cudalab.tui.widgets import KeyBar, TopBar, numbered_options

SKIPPED = 0


class PredictionScreen(Screen[int | None]):
    """Gives the number of a choice, or SKIPPED, or None if the student went back."""

    AUTO_FOCUS = ".prose"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(str(number), f"answer({number})", show=False) for number in range(1, 10)),
        Binding("s", f"answer({SKIPPED})", "Skip the question", id="skip"),
        Binding("escape", "dismiss", "Back", id="back"),
    ]

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        assert lab.manifest.prediction
        self._lab, self._prediction = lab, lab.manifest.prediction

    def compose(self) -> ComposeResult:
        lab, choices = self._lab, self._prediction.choices
        yield TopBar(f"{lab.id}  {lab.manifest.title}", LANGUAGES[lab.language].title)
        yield ProgramPage(lab)
        with VerticalGroup(id="question") as box:
            box.border_title = f"Predict · press 1-{len(choices)} · ↑ ↓ scroll the program"
            yield Static(prose(self._prediction.question, "bold"))
            yield OptionList(
                *numbered_options({str(n): each for n, each in enumerate(choices, 1)}), compact=True
            )
        yield KeyBar()

    def action_answer(self, number: int) -> None:
        if number <= len(self._prediction.choices):
            self.dismiss(number)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_index + 1)


def prediction_text(prediction: Prediction, answer: int) -> RenderableType:
    right = prose(prediction.choices[prediction.answer - 1].rstrip("."), "italic")
    because = prose(prediction.because)
    if answer == prediction.answer:
        return Text.assemble(("✓ You predicted it: ", "bold green"), right, ". ", because)
    guess = prose(prediction.choices[answer - 1].rstrip("."), "italic")
    why_not = prose(prediction.why_not.get(str(answer), ""))
    return Group(
        Text.assemble(("✗ You predicted: ", "bold yellow"), guess, ". ", why_not),
        Text.assemble(("✓ The answer: ", "bold green"), right, ". ", because),
    )
