id: explains-rejection
question: Does the answer explain in plain words why the payment was rejected?
pass: It gives the meaning of the record's reason code.
fail: It gives no reason, the wrong reason, or only the code.
applies_to: {criteria: AC-4}
