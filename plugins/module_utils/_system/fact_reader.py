"""A component's part of the probe."""

from __future__ import annotations

from typing import Callable, Generic, TypeVar

from .._contract.facts import Facts
from .ledger import Ledger
from .system import System

Question = TypeVar("Question")
Found = TypeVar("Found")


class FactReader(Generic[Question, Found]):
    """Ties together what the controller asks about a component, the function that answers, and the answer.

    A component that has facts of its own names its reader `FACTS`, in its module `facts`. `read` changes nothing.
    """

    def __init__(self, component: str, read: Callable[[System, Ledger, Question], Found]) -> None:
        self.component = component
        self.read = read

    def ask(self, question: Question) -> dict[str, object]:
        """On the controller: this component's part of the probe's `questions`."""
        return {self.component: question}

    def of(self, facts: Facts) -> Found:
        """On the controller: this component's part of the probe's answer."""
        found: Found = facts["byComponent"][self.component]
        return found

    def is_in(self, facts: Facts) -> bool:
        """Whether the host was asked about this component, and answered."""
        return self.component in facts.get("byComponent", {})

    def put(self, facts: Facts, found: Found) -> None:
        """On the controller: set this component's part of facts that are made up, and come from no host."""
        facts["byComponent"][self.component] = found
