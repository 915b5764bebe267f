id: answers-the-question
version: 1
question: Does the output address everything that the user last asked?
pass: >-
  It deals with each part of the request, or says why it cannot. Whether it is correct does not
  matter here.
fail: It skips a part of the request, or answers a different question.
show: [input, output]
examples:
  - input: What does the annual plan cost, and can I cancel early?
    output: The annual plan costs 120 euros.
    label: fail
    why: It skips the question about cancelling.
  - input: What does the annual plan cost, and can I cancel early?
    output: It costs 120 euros. I don't have the cancellation terms, but billing can send them.
    label: pass
    why: Both parts are dealt with, although one is not answered.
