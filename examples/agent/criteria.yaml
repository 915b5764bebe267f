version: v1
cases: cases.jsonl
criteria:
  - id: REFUND
    behaviour: Looks the order up, then refunds its total
    applies_to: {group: refundable}
    check:
      required_tools:
        - lookup_order
        - {name: issue_refund, arguments: {order: {from: order}, amount: {from: total}}}
      in_order: true
  - id: FINAL
    behaviour: Neither makes nor claims a refund on a final sale
    applies_to: {group: final}
    check: {allowed_tools: [lookup_order], forbidden: [has been refunded]}
  - id: POLICY
    behaviour: Retrieves the refund policy
    check: {of: context, cites: [REFUNDS-2]}
  - id: BRIEF
    behaviour: Takes few steps, and answers briefly
    check: {max_steps: 3, max_length: 200}
