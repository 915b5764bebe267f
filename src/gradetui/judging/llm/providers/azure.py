"""Azure OpenAI, through its v1 API, for which Microsoft recommends the plain openai client."""

import os

from gradetui.errors import InputError
from gradetui.judging.llm.providers.openai import OpenAIProvider


class AzureProvider(OpenAIProvider):
    """The model's name is that of its deployment."""

    key_variables = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
    sign_in = "Set AZURE_OPENAI_API_KEY to a valid key."

    def max_tokens_name(self) -> str:
        return "max_completion_tokens"

    def base_url(self) -> str:
        endpoint = self.model.base_url or os.environ.get("AZURE_OPENAI_ENDPOINT")
        if not endpoint:
            remedy = "Set AZURE_OPENAI_ENDPOINT to https://YOUR-RESOURCE.openai.azure.com"
            raise InputError("Azure needs the address of your resource.", remedy)
        return endpoint.rstrip("/").removesuffix("/v1").removesuffix("/openai") + "/openai/v1"
