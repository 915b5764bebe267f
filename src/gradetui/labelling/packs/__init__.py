"""Packs: blind work that is sent to an expert as a page, a workbook or a session file."""
