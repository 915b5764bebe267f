id: meets-expectation
version: 1
question: Does the output meet this expectation?
pass: The output does all that the Expected text asks of it, and nothing that the text rules out.
fail: The output misses any part of what the Expected text asks, or does something that it rules out.
show: [input, context, expected, output]
