"""The services that run a language model. Each loads its SDK only when it connects."""

from gradetui.judges.llm.model import LanguageModel, ProviderName
from gradetui.judges.llm.providers.anthropic import AnthropicProvider
from gradetui.judges.llm.providers.azure import AzureProvider
from gradetui.judges.llm.providers.base import Provider
from gradetui.judges.llm.providers.bedrock import BedrockProvider
from gradetui.judges.llm.providers.openai import OpenAIProvider
from gradetui.judges.llm.providers.vertex import VertexProvider

PROVIDERS: dict[ProviderName, type[Provider]] = {
    "anthropic": AnthropicProvider,
    "openai": OpenAIProvider,
    "bedrock": BedrockProvider,
    "vertex": VertexProvider,
    "azure": AzureProvider,
}


def provider_for(model: LanguageModel) -> Provider:
    return PROVIDERS[model.provider](model)
