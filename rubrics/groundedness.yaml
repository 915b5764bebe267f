id: groundedness
version: 1
question: Is every factual claim in the output supported by the context?
pass: >-
  Each claim is stated in the context or follows plainly from it. Greetings, questions and
  saying that something is not known need no support.
fail: >-
  At least one claim is missing from the context or contradicts it, even if it happens to be true.
show: [input, context, output]
examples:
  - input: When does the pool open?
    context: The pool is open from 7:00 to 21:00 on weekdays.
    output: It opens at 7:00 on weekdays and at 9:00 at weekends.
    label: fail
    why: The context says nothing about weekends.
  - input: Can I swim at eight on a Tuesday evening?
    context: The pool is open from 7:00 to 21:00 on weekdays.
    output: Yes, it stays open until 21:00 on weekdays.
    label: pass
    why: The answer follows plainly from the opening hours.
