"""Claude on Google's Vertex AI, on the anthropic SDK."""

import os
from typing import Any

from gradetui.errors import InputError
from gradetui.judging.llm.providers.anthropic import AnthropicProvider
from gradetui.judging.llm.providers.base import missing_extra

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


class VertexProvider(AnthropicProvider):
    key_variables = ()
    address_variable = "ANTHROPIC_VERTEX_BASE_URL"
    sign_in = "Sign in to Google Cloud: gcloud auth application-default login"
    options = frozenset({"region", "project"})

    def new_client(self, key: str | None, **options: Any) -> Any:
        import anthropic

        region = self.model.region or os.environ.get("CLOUD_ML_REGION")
        if not region:
            remedy = "Add `region:` to the judge file, or set CLOUD_ML_REGION."
            raise InputError("Vertex needs a region.", remedy)
        credentials, login_project = (None, None) if key else self._login()
        named_project = self.model.project or os.environ.get("ANTHROPIC_VERTEX_PROJECT_ID")
        if not (project := named_project or login_project):
            remedy = "Add `project:` to the judge file, or set ANTHROPIC_VERTEX_PROJECT_ID."
            raise InputError("Vertex needs a Google Cloud project.", remedy)
        return anthropic.AnthropicVertex(
            region=region, project_id=project, access_token=key, credentials=credentials, **options
        )

    def _login(self) -> tuple[Any, str | None]:
        """Google's default credentials, and the project that they name."""
        try:
            import google.auth
            from google.auth.exceptions import GoogleAuthError
        except ImportError:
            raise missing_extra("vertex") from None
        self.login_errors = (GoogleAuthError,)
        try:
            return google.auth.default(scopes=[_SCOPE])
        except GoogleAuthError as error:
            raise InputError(f"there is no Google Cloud login: {error}", self.sign_in) from None
