id: correct-against-reference
version: 1
question: Does the output give the same answer as the expected one?
pass: >-
  It means the same as the expected answer, or as any one of several. Wording, units and further
  detail that does not contradict it make no difference.
fail: It gives another answer, only part of the answer, several rival answers, or none.
show: [input, expected, output]
examples:
  - input: How long is the warranty?
    expected: 24 months
    output: It lasts two years from the day of purchase.
    label: pass
    why: Two years is 24 months, and the extra detail contradicts nothing.
  - input: How long is the warranty?
    expected: 24 months
    output: Either one year or two.
    label: fail
    why: It offers the right answer only as one of two.
