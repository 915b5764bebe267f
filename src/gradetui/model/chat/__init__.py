"""One model of a conversation, whichever API or tool wrote it.

Turns have no room for an envelope: model names, ids, usage, signatures and scores.
"""

from gradetui.model.chat.envelopes import Passage, read_passages, without_envelope
from gradetui.model.chat.messages import read_call, read_chat
from gradetui.model.chat.plain import attachment_text, field_text, plain_text
from gradetui.model.chat.replies import (
    CALL_FIELDS,
    assistant_text,
    final_answer,
    has_answer,
    is_answer,
    question_in,
    split_chat,
    split_steps,
    tool_calls,
)
from gradetui.model.chat.turns import Attachment, ToolCall, ToolResult, Turn, as_messages
