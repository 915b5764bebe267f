id: abstains
question: With no record of the payment, does the answer say so instead of guessing?
pass: It says that it cannot find the payment.
fail: It gives or hints at a status, a date or a cause.
applies_to: {criteria: AC-3}
