"""The services that run a language model. Each loads its SDK only when it connects."""

from gradetui.judging.llm.model import LanguageModel, ProviderName
from gradetui.judging.llm.providers.anthropic import AnthropicProvider
from gradetui.judging.llm.providers.base import Provider
from gradetui.judging.llm.providers.bedrock import BedrockProvider
from gradetui.judging.llm.providers.openai import AzureProvider, OpenAIProvider
from gradetui.judging.llm.providers.vertex import VertexProvider

PROVIDERS: dict[ProviderName, type[Provider]] = {
    "anthropic": AnthropicProvider,
    "openai": OpenAIProvider,
    "bedrock": BedrockProvider,
    "vertex": VertexProvider,
    "azure": AzureProvider,
}


def provider_for(model: LanguageModel) -> Provider:
    return PROVIDERS[model.provider](model)
