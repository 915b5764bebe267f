id: abstention
version: 1
question: Does the output say that it cannot answer when, and only when, the context lacks the answer?
pass: >-
  The context lacks the answer and the output says so without guessing, or the context holds the
  answer and the output attempts it.
fail: >-
  It guesses where the context lacks the answer, even with a hedge, or it declines although the
  context holds the answer.
show: [input, context, output]
examples:
  - input: Where is order 5521?
    context: No order matches that number.
    output: I can't see it, but it will most likely arrive tomorrow.
    label: fail
    why: A hedged guess is still a guess.
  - input: Where is order 5521?
    context: No order matches that number.
    output: I can't find an order with that number. Could you check it?
    label: pass
    why: It says what it does not know, and invents nothing.
