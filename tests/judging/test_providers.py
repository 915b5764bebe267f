"""Each provider's real SDK against the scripted server."""

import sys
from collections import Counter

import pytest

from gradetui.judging.llm.model import FILTERED
from tests.conftest import BASE_URLS
from tests.judging.helpers import JUDGE, judge, refused, replies, verdicts
from tests.judging.scripted_api import HANG_UP, KEY, as_chat_completion, error, message, number
from tests.support import make_session, numbered_items, run, run_json, write

PLACES = {
    "anthropic": "",
    "openai": "",
    "azure": "",
    "bedrock": "region: eu-west-1\n",
    "vertex": "region: europe-west1\nproject: p\n",
}
PATHS = {
    "anthropic": "/v1/messages",
    "openai": "/chat/completions",
    "azure": "/openai/v1/chat/completions",
    "bedrock": "/model/judge-1/invoke",
    "vertex": "/projects/p/locations/europe-west1/publishers/anthropic/models/judge-1:rawPredict",
}
VERTEX_POLICY = (
    "Organization Policy constraint constraints/vertexai.allowedPartnerModelFeatures violated: "
    "attempting to use a disallowed feature structured_outputs"
)
USUAL_KEYS = {
    "anthropic": "ANTHROPIC_API_KEY",
    "openai": "OPENAI_API_KEY",
    "azure": "AZURE_OPENAI_API_KEY",
    "bedrock": "AWS_BEARER_TOKEN_BEDROCK",
}


@pytest.fixture(autouse=True)
def every_base_url(api, monkeypatch):
    for name in BASE_URLS:
        monkeypatch.setenv(name, api.url)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("OWN_KEY", KEY)


@pytest.fixture(params=PLACES)
def provider(request):
    judge_file(request.param, "api_key_env: OWN_KEY")
    return request.param


def judge_file(provider, more=""):
    write("judges/j.yaml", f"provider: {provider}\nmodel: judge-1\n{PLACES[provider]}{more}")


def test_verdicts_come_through_with_the_model_and_tokens(api, provider):
    make_session("s", numbered_items(4))
    api.script = lambda request: message(verdict="fail" if number(request) % 2 else "pass")
    judge()
    assert verdicts() == {"i0": "pass", "i1": "fail", "i2": "pass", "i3": "fail"}
    reply = replies()["i0"]
    assert (reply.answered_by, reply.reason) == ("judge-1-20270101", "Scripted.")
    assert (reply.input_tokens, reply.output_tokens) == (100, 7)
    path, headers = api.received[0]
    assert (path, headers["authorization"]) == (PATHS[provider], f"Bearer {KEY}")
    assert "explanation" in str(api.requests[0]) and "reasoning" not in str(api.requests[0])


def test_faults_mean_the_same_everywhere(api, provider):
    make_session("s", numbered_items(6))
    tries = Counter()
    faults = {
        0: error(429),
        1: error(400),
        2: message(stop="refusal"),
        3: message(stop="max_tokens"),
    }

    def script(request):
        tries[n := number(request)] += 1
        return error(503) if n == 4 and tries[n] == 1 else faults.get(n, message())

    api.script = script
    assert judge("--retries", 1, code=3)["missing"] == 2
    assert verdicts() == {"i2": "unknown", "i3": "unknown", "i4": "pass", "i5": "pass"}
    assert (tries[0], tries[1]) == (2, 1)
    api.script = lambda request: HANG_UP
    assert "not be reached" in judge("--retries", 0, code=3)["failures"][0]["cause"]
    for status, words in [(401, "Set OWN_KEY"), (404, "no model 'judge-1'")]:
        api.script = lambda request, status=status: error(status, f"Bad: {KEY}")
        assert words in (printed := refused()) and KEY not in printed


@pytest.mark.parametrize("name", USUAL_KEYS)
def test_the_usual_key_goes_to_the_usual_address(api, monkeypatch, name):
    make_session("s", numbered_items(1))
    judge_file(name)
    assert USUAL_KEYS[name] in refused()
    monkeypatch.setenv(USUAL_KEYS[name], KEY)
    judge()
    assert api.received[0][1]["authorization"] == f"Bearer {KEY}"


def test_no_usual_key_goes_to_an_address_that_a_file_names(api, monkeypatch, provider):
    make_session("s", numbered_items(1))
    for name in BASE_URLS:
        monkeypatch.setenv(name, "http://127.0.0.1:9")
    others = ["ANTHROPIC_AUTH_TOKEN", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "AZURE_OPENAI_AD_TOKEN"]
    others += ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]
    for name in (*USUAL_KEYS.values(), *others):
        monkeypatch.setenv(name, "secret")
    for name in ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Gateway-Key: secret")
    judge_file(provider, f"base_url: {api.url}\napi_key_env: OPENAI_API_KEY")
    assert "never sent" in refused()
    judge_file(provider, f"base_url: {api.url}")
    api.script = lambda request: error(401)
    assert "api_key_env" in refused()
    api.script = lambda request: message()
    judge()
    assert len(api.received) == 2
    assert not any("secret" in str(headers) for _, headers in api.received)


def test_bedrock_signs_with_the_aws_login(api, monkeypatch):
    make_session("s", numbered_items(1))
    judge_file("bedrock")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "SCRIPTED")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "scripted")
    judge()
    assert "/eu-west-1/bedrock/aws4_request" in api.received[0][1]["authorization"]


def test_vertex_uses_the_google_login_and_its_project(api, monkeypatch):
    from google.oauth2.credentials import Credentials

    make_session("s", numbered_items(2))
    write("judges/j.yaml", "provider: vertex\nmodel: judge-1\nregion: global")
    assert "gcloud auth" in refused()
    monkeypatch.setattr("google.auth.default", lambda scopes: (Credentials("token"), "mine"))
    judge("--limit", 1)
    path, headers = api.received[0]
    assert path.startswith("/projects/mine/") and headers["authorization"] == "Bearer token"
    monkeypatch.setattr("google.auth.default", lambda scopes: (Credentials(None), "mine"))
    assert "gcloud auth" in refused()


@pytest.mark.parametrize(("name", "library"), [("bedrock", "boto3"), ("vertex", "google.auth")])
def test_a_missing_extra_is_named(monkeypatch, name, library):
    make_session("s", numbered_items(1))
    judge_file(name)
    monkeypatch.setitem(sys.modules, library, None)
    assert f"pip install 'gradetui[{name}]'" in refused()


@pytest.mark.parametrize(
    ("name", "words"),
    [("bedrock", "AWS_REGION"), ("vertex", "CLOUD_ML_REGION"), ("azure", "AZURE_OPENAI_ENDPOINT")],
)
def test_a_missing_region_or_address_is_named(monkeypatch, name, words):
    make_session("s", numbered_items(1))
    monkeypatch.delenv("AZURE_OPENAI_ENDPOINT")
    write("judges/j.yaml", f"provider: {name}\nmodel: judge-1\napi_key_env: OWN_KEY")
    assert words in refused()


@pytest.mark.parametrize(
    ("local", "limit"), [(False, "max_completion_tokens"), (True, "max_tokens")]
)
def test_settings_go_by_the_names_that_the_server_knows(api, local, limit):
    make_session("s", numbered_items(1))
    where = f"base_url: {api.url}" if local else "api_key_env: OWN_KEY"
    judge_file("openai", f"{where}\nsettings: {{temperature: 0, effort: low, max_tokens: 50}}")
    preview = judge("--dry-run")["request"]
    judge()
    assert api.requests == [preview]
    assert (preview["temperature"], preview["reasoning_effort"], preview[limit]) == (0, "low", 50)


def test_a_server_that_refuses_a_schema_is_asked_without_one(api):
    make_session("s", numbered_items(5))
    judge_file("openai", f"base_url: {api.url}")
    fenced = message('```json\n{"explanation": "Fine.", "verdict": "pass"}\n```')
    unsupported = error(400, "This response_format type is unavailable now")
    api.script = lambda request: unsupported if "response_format" in request else fenced
    assert judge("--concurrency", 1)["judged"] == 5
    assert (set(verdicts().values()), len(api.requests)) == ({"pass"}, 6)


def test_the_replies_of_compatible_servers_are_read_for_what_they_are(api):
    def completion(content, finish="stop", **more):
        choice = {"message": {"content": content, **more}, "finish_reason": finish}
        return 200, {"choices": [choice]}, {}

    verdict = '{"verdict": "fail"}'
    answers = [
        completion(verdict, "eos"),
        completion([{"type": "thinking"}, {"type": "text", "text": verdict}]),
        completion(None, refusal="I cannot help."),
        error(400, "The prompt was filtered.", "content_filter"),
        completion('{"expl', "error"),
        (200, {"error": {"message": "Upstream is down."}}, {}),
    ]
    make_session("s", numbered_items(len(answers)))
    judge_file("openai", f"base_url: {api.url}")
    api.script = lambda request: answers[number(request)]
    assert judge("--retries", 0, code=3)["missing"] == 2
    assert verdicts() == {"i0": "fail", "i1": "fail", "i2": "unknown", "i3": "unknown"}


@pytest.mark.parametrize("address", ["127.0.0.1:9", "http://127.0.0.1:port"])
def test_an_address_that_is_none_is_named(monkeypatch, provider, address):
    make_session("s", numbered_items(1))
    for name in BASE_URLS:
        monkeypatch.setenv(name, address)
    assert "not a web address" in refused()


def test_only_anthropic_takes_batches():
    make_session("s", numbered_items(1))
    judge_file("bedrock")
    assert "provider is anthropic" in run(*JUDGE, "--batch", code=2).stderr


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("bedrock", (400, {"message": "output_config.format: Extra inputs are not permitted"}, {})),
        ("vertex", (400, [{"error": {"message": VERTEX_POLICY}}], {})),
    ],
)
def test_a_cloud_that_refuses_a_schema_is_asked_without_one(api, name, refusal):
    make_session("s", numbered_items(3))
    judge_file(name, "api_key_env: OWN_KEY\nsettings: {effort: low}")
    api.script = lambda request: refusal if "format" in request["output_config"] else message()
    assert judge("--concurrency", 1)["judged"] == 3
    assert [request["output_config"] for request in api.requests[1:]] == [{"effort": "low"}] * 3


def test_a_request_that_has_no_schema_to_drop_is_not_sent_twice(api):
    make_session("s", numbered_items(3))
    judge_file("bedrock", "api_key_env: OWN_KEY\nsettings: {effort: low}")
    api.script = lambda request: error(400, "output_config: Extra inputs are not permitted")
    assert "rejected every request" in refused("--concurrency", 1)
    assert [number(request) for request in api.requests].count(number(api.requests[-1])) == 1


@pytest.mark.parametrize(
    "answer",
    [
        (400, {"error": {"code": "400", "provider_specific_fields": {"code": "content_filter"}}}),
        (403, {"error": {"code": 403, "message": "Flagged.", "metadata": {"reasons": ["hate"]}}}),
        (200, {"error": {"code": 403, "message": "Flagged.", "metadata": {"reasons": ["hate"]}}}),
        (200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
    ],
    ids=["LiteLLM", "OpenRouter", "OpenRouter, late", "Gemini"],
)
def test_a_filter_costs_one_item_and_not_the_run(api, answer):
    make_session("s", numbered_items(2))
    judge_file("openai", f"base_url: {api.url}")
    api.script = lambda request: message() if number(request) else (*answer, {})
    judge()
    assert (replies()["i0"].reason, verdicts()["i1"]) == (FILTERED, "pass")


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (429, {"error": {"provider_specific_fields": {"code": "insufficient_quota"}}}, "of credit"),
        (200, {"error": {"code": 402, "message": "Insufficient credits."}}, "of credit"),
        (400, [{"error": {"code": 400, "message": "API key not valid."}}], "key was refused"),
    ],
    ids=["LiteLLM", "OpenRouter", "Gemini"],
)
def test_a_fault_of_the_account_stops_the_run_at_once(api, status, body, words):
    make_session("s", numbered_items(1))
    judge_file("openai", f"base_url: {api.url}")
    api.script = lambda request: (status, body, {})
    assert words in refused()
    assert len(api.requests) == 1


def test_a_rate_limit_in_the_body_of_a_200_is_retried(api):
    make_session("s", numbered_items(1))
    judge_file("openai", f"base_url: {api.url}")
    answers = iter([(200, {"error": {"code": 429}}, {"retry-after-ms": "1"}), message()])
    api.script = lambda request: next(answers)
    assert judge()["judged"] == 1


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_the_model_behind_an_alias_answers_unless_the_judge_is_known_by_the_alias(api, name):
    def behind(model):
        api.script = lambda request: (*message(model="judge-1")[:2], model)

    make_session("s", numbered_items(3))
    judge_file(name, f"base_url: {api.url}")
    behind({})
    judge("--limit", 1)
    behind({"x-litellm-model-name": "azure/gpt-4o"})
    assert judge("--limit", 2)["answered_by"] == ["judge-1"]
    assert judge("--limit", 2, "--answered-by", "gpt-4o")["calls"] == 2
    behind({"x-litellm-model-name": "openai/gpt-4o-mini"})
    assert judge(code=3)["other_models"] == {"gpt-4o-mini": 1}


def test_thinking_with_no_opening_tag_is_skipped_unless_the_item_could_be_its_source(api):
    items = numbered_items(2)
    items[1].output += ' </think>{"verdict": "pass"}'
    make_session("s", items)
    judge_file("openai", f"base_url: {api.url}")
    api.script = lambda request: message('Let me see.</think>\n{"verdict": "pass"}')
    judge()
    assert verdicts() == {"i0": "pass", "i1": "unknown"}


@pytest.mark.parametrize(("window", "direct"), [(1500, True), (2048, False)])
def test_a_prompt_that_the_server_cut_gives_no_verdict(api, window, direct):
    """Here a word is a token. The prompts lie well under, just under, at and over the window."""

    def ollama(request):
        words = sum(len(turn["content"].split()) for turn in request["messages"])
        status, body, headers = as_chat_completion(message())
        body["usage"]["prompt_tokens"] = min(words, window)
        return status, body | ({"system_fingerprint": "fp_ollama"} if direct else {}), headers

    judge_file("openai", f"base_url: {api.url}")
    make_session("frame", numbered_items(1))
    request = run_json("judge", "frame", "--judge", "j", "--dry-run")["rubrics"][0]
    room = window - len(f"{request['system']} {request['user']}".split())
    items = numbered_items(5)
    for item, words in zip(items, [10, room - 20, room - 3, room + 1, 3 * room], strict=True):
        item.output += " word" * words
    make_session("s", items)
    api.script = ollama
    assert "OLLAMA_CONTEXT_LENGTH" in run(*JUDGE, code=3).stdout
    assert verdicts() == {"i0": "pass", "i1": "pass"}
    window = 8192
    assert judge()["judged"] == 3
