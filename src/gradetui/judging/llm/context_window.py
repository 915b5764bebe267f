"""Noticing that a server has cut a prompt to fit its context window.

Ollama drops the start, where the rubric is, and answers as usual. It then counts the window's size
as the prompt's. So a doubtful prompt is sent again with padding: if the count does not grow, the
window was full.
"""

from collections.abc import Callable
from math import inf
from threading import Lock

from msgspec.structs import replace

from gradetui.judging.llm.model import Completion, ModelRequest
from gradetui.judging.threads import CallFailure

CUT_PROMPT = "the server cut the prompt to fit its context window"
_REMEDY = "For Ollama, restart it with a larger OLLAMA_CONTEXT_LENGTH"
_SMALLEST_USUAL_WINDOW = 2048
_MOST_CHARACTERS_A_TOKEN = 6  # English has about 4


class ContextWindow:
    """What one run has learnt of the window's size, so that few prompts are sent twice."""

    def __init__(
        self, ask: Callable[[ModelRequest], Completion | CallFailure], *, has_own_address: bool
    ) -> None:
        self._ask, self._has_own_address = ask, has_own_address
        self._at_least = 0
        self._at_most = inf
        self._probing = Lock()

    def checked(self, request: ModelRequest, completion: Completion) -> Completion | CallFailure:
        """The completion, if the window held the whole prompt until the reply had ended."""
        reply_tokens = completion.output_tokens or 0
        tokens = (completion.input_tokens or 0) + reply_tokens
        if self._is_doubtful(request, completion):
            with self._probing:
                if self._at_least < tokens <= self._at_most:
                    padding = " x" * (2 * reply_tokens + 16)
                    probe = self._ask(replace(request, user=request.user + padding))
                    if isinstance(probe, CallFailure):
                        return probe
                    held = probe.input_tokens or tokens
                    self._at_least = max(self._at_least, held)
                    if held < tokens:
                        self._at_most = held
        if tokens > self._at_most:
            return CallFailure(CUT_PROMPT, f"it holds {self._at_most:,} tokens. {_REMEDY}")
        return completion

    def _is_doubtful(self, request: ModelRequest, completion: Completion) -> bool:
        """Behind a proxy, only a count that is too low, or at a power of two, gives Ollama away."""
        counted = completion.input_tokens or 0
        tokens = counted + (completion.output_tokens or 0)
        if completion.from_ollama or tokens < _SMALLEST_USUAL_WINDOW:
            return completion.from_ollama
        is_too_low = len(request.system + request.user) > counted * _MOST_CHARACTERS_A_TOKEN
        spans_power_of_two = (counted - 1).bit_length() < tokens.bit_length()
        return is_too_low or (self._has_own_address and spans_power_of_two)
