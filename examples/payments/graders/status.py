"""Every status code in an answer must be the one in the payment's record."""

import re

STATUS = re.compile(r"\b(ACCC|ACCP|ACSC|ACSP|ACTC|PDNG|RCVD|RJCT)\b")


def get_assert(output, context):
    record = context["vars"].get("context") or {}
    invented = set(STATUS.findall(output)) - {record.get("status")}
    if invented:
        return {"pass": False, "reason": f"The record does not hold {', '.join(sorted(invented))}."}
    return True
