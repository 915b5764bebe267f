"""Claude on Amazon Bedrock, on the anthropic SDK."""

from typing import Any

from gradetui.errors import InputError
from gradetui.judging.llm.providers.anthropic import AnthropicProvider
from gradetui.judging.llm.providers.base import missing_extra


class BedrockProvider(AnthropicProvider):
    key_variables = ("AWS_BEARER_TOKEN_BEDROCK",)
    address_variable = "ANTHROPIC_BEDROCK_BASE_URL"
    sign_in = "Sign in to AWS as for its command line, or set AWS_BEARER_TOKEN_BEDROCK."
    options = frozenset({"region"})

    def new_client(self, key: str | None, **options: Any) -> Any:
        import anthropic

        if key is None:
            self._check_login()
        try:
            return anthropic.AnthropicBedrock(api_key=key, aws_region=self.model.region, **options)
        except ValueError:
            remedy = "Add `region:` to the judge file, or set AWS_REGION."
            raise InputError("Bedrock needs a region.", remedy) from None

    def _check_login(self) -> None:
        try:
            import boto3
            from botocore.exceptions import BotoCoreError, ClientError
        except ImportError:
            raise missing_extra("bedrock") from None
        self.login_errors = (BotoCoreError, ClientError)
        try:
            credentials = boto3.Session().get_credentials()
        except self.login_errors as error:
            raise InputError(f"the AWS login cannot be used: {error}", self.sign_in) from None
        if credentials is None:
            raise InputError("there are no AWS credentials.", self.sign_in)
