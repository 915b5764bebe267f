id: correct
question: Is the answer correct?
