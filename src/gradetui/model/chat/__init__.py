"""One model of a conversation, whichever API or tool wrote it.

Turns have no room for an envelope: model names, ids, usage, signatures and scores.
"""
