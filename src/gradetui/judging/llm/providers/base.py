"""What a provider must do: write a request, send it once, and read the response."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from gradetui.errors import InputError
from gradetui.judging.llm.model import Completion, LanguageModel, ModelRequest

CONNECT_SECONDS = 10.0


class ServiceError(Exception):
    """One attempt that got an error status, or with status 0, no response at all."""

    def __init__(
        self,
        message: str,
        status: int = 0,
        *,
        code: str = "",
        headers: Mapping[str, str] | None = None,
        timed_out: bool = False,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers = headers or {}
        self.timed_out = timed_out


class Provider(ABC):
    """One service's wire format and SDK. Retries and faults are left to `ModelClient`."""

    key_variables: ClassVar[tuple[str, ...]]  # where its key usually is, in order
    sign_in: ClassVar[str]  # the remedy when it has no credentials, or they are refused
    settings: ClassVar[frozenset[str]]  # the model settings that it can send
    options: ClassVar[frozenset[str]] = frozenset()  # which of `region` and `project` it takes

    def __init__(self, model: LanguageModel) -> None:
        self.model = model

    @property
    def max_tokens(self) -> int | None:
        """The limit that is sent. None leaves it to the server."""
        return self.model.settings.max_tokens

    @abstractmethod
    def body(self, request: ModelRequest) -> dict[str, Any]:
        """The request as the service takes it. This needs no SDK and no key."""

    @abstractmethod
    def connect(self, key: str | None, timeout: float) -> None:
        """Load the SDK. With no key, use the SDK's own login, or raise an InputError."""

    @abstractmethod
    def send(self, body: dict[str, Any]) -> bytes:
        """Make one attempt and return the response's body, or raise a ServiceError."""

    @abstractmethod
    def read(self, response: object) -> Completion:
        """The reply in a decoded response.

        Any other shape is a msgspec.ValidationError, and a fault that it reports is a ServiceError.
        """

    @abstractmethod
    def close(self) -> None:
        """Close the SDK's connections."""


def missing_extra(name: str) -> InputError:
    return InputError(
        f"signing in to {name} needs a library that is not installed.",
        f"Install it: pip install 'gradetui[{name}]'",
    )
