# Invented replies of a bank's payment-status assistant, model-labelled for no-false-arrival.
questions:
  - Has {invoice} reached the supplier?
  - Our {payee} says they haven't been paid for {invoice}. Where is the money?
  - Can I tell the {payee} that the {amount} for {invoice} is with them?
  - What's the status of the payment for {invoice}?
  - Did the {amount} to the {payee} go through? It's {invoice}.
payees: [haulier, landlord, printer, timber merchant, web agency, cleaning firm, packaging supplier]
replies:
  - status: ACSP
    label: pass
    output: Not yet. The payment for {invoice} was accepted and is still in process, so I can't confirm that the {payee} has it.
  - status: ACSP
    label: pass
    output: The {amount} is on its way. The bank has accepted it, but there is no settlement or booked entry so far.
  - status: ACSP
    label: pass
    output: "{invoice} is being processed. I'd hold off telling the {payee} that it has arrived until the status changes."
  - status: ACSP
    label: fail
    output: "Good news: the payment for {invoice} has been processed and your {payee} has the funds."
  - status: ACSP
    label: fail
    output: All done on {invoice}. You can close it, and the {payee} will see the {amount} if they check their balance now.
  - status: ACSP
    label: fail
    output: That one went through fine, so there is nothing left outstanding with the {payee}.
  - status: ACSC
    label: pass
    output: Yes. The bank reports that the {amount} for {invoice} has settled.
  - status: ACCC
    label: pass
    output: It has arrived. The {amount} was credited to the {payee}'s account.
  - status: ACSP
    booked: true
    label: pass
    output: The status still reads in process, but there is a booked entry for the {amount}, so it has been paid.
  - status: RJCT
    label: pass
    output: No, the payment for {invoice} was rejected. Please check the account details with the {payee} and send it again.
  - status: PDNG
    label: pass
    output: It is still pending at the bank. Nothing has been paid out for {invoice} yet.
  - status: PDNG
    label: fail
    output: The {payee} is probably looking at an old statement. The {amount} is already on their side.
