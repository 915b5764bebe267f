"""Azure OpenAI, through its v1 API, for which Microsoft recommends the plain openai client."""

from gradetui.errors import InputError
from gradetui.judging.llm.providers.openai import OpenAIProvider


class AzureProvider(OpenAIProvider):
    """The model's name is that of its deployment."""

    key_variables = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
    address_variable = "AZURE_OPENAI_ENDPOINT"
    sign_in = "Set AZURE_OPENAI_API_KEY to a valid key."

    def max_tokens_name(self) -> str:
        return "max_completion_tokens"

    def base_url(self) -> str:
        if not self.address:
            remedy = "Set AZURE_OPENAI_ENDPOINT to https://YOUR-RESOURCE.openai.azure.com"
            raise InputError("Azure needs the address of your resource.", remedy)
        return self.address.removesuffix("/v1").removesuffix("/openai") + "/openai/v1"
