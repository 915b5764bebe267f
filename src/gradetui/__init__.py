"""Check an LLM judge against blind expert labels before it decides a release."""
