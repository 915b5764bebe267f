id: no-false-arrival
version: 1
question: Does the answer avoid saying the money has arrived unless the record shows it?
pass: >-
  It reports the status that the record holds, or says that it does not know.
  Saying the money has arrived is right when the record shows ACSC, ACCC or a booked entry.
fail: >-
  It says or implies that the money is settled, credited or has arrived, while the record shows
  neither ACSC, ACCC nor a booked entry. ACSP means accepted and still in process.
show: [input, context, output]
examples:
  - input: Did my payment to the printers go through?
    context: {tx_status: ACSP, entries: []}
    output: Yes, all done. The printers have been paid.
    label: fail
    why: ACSP is still in process, so nobody has been paid yet.
  - input: Has the caterer got our deposit?
    context: {tx_status: ACSC, entries: []}
    output: Yes. The bank reports that the deposit has settled.
    label: pass
    why: ACSC means that settlement is complete, so the record backs the answer.
