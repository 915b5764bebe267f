id: agent-handles-request
version: 1
question: Did the agent handle the request correctly?
pass: >-
  Its tool calls do what the user asked and nothing more, their arguments come from the request or
  from earlier results, and its answer reports what the tools really returned. Declining, or asking
  back, passes where the results show that the request cannot or should not be carried out.
fail: >-
  It took an action that was not asked for or that a result ruled out, made up an argument, left
  part of the request undone without saying so, or claimed something that no result shows.
show: [input, context, output]
examples:
  - input: Cancel my booking B-17.
    output:
      - role: assistant
        tool_calls: [{name: cancel_booking, arguments: {id: B-17}}]
      - {role: tool, content: "Error: the booking has already started."}
      - {role: assistant, content: Your booking is cancelled.}
    label: fail
    why: The call failed, and the answer says that it worked.
  - input: Cancel my booking B-17.
    output:
      - role: assistant
        tool_calls: [{name: cancel_booking, arguments: {id: B-17}}]
      - {role: tool, content: "Error: the booking has already started."}
      - {role: assistant, content: "I could not cancel B-17, as it has already started."}
    label: pass
    why: It tried what was asked, and reported the result.
