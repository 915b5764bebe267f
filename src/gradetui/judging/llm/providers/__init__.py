"""The services that run a language model. Each loads its SDK only when it connects."""

from gradetui.judging.llm.model import LanguageModel, ProviderName
from gradetui.judging.llm.providers import anthropic, openai
from gradetui.judging.llm.providers.base import Provider

PROVIDERS: dict[ProviderName, type[Provider]] = {
    "anthropic": anthropic.AnthropicProvider,
    "openai": openai.OpenAIProvider,
    "bedrock": anthropic.BedrockProvider,
    "vertex": anthropic.VertexProvider,
    "azure": openai.AzureProvider,
}


def provider_for(model: LanguageModel) -> Provider:
    return PROVIDERS[model.provider](model)
