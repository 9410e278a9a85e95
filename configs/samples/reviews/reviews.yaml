# An example task. Its reviews, and their `sentiment` column, are model-written.

# Templates over a row's fields. A field that no template names is never sent.
system: |
  You label product reviews by how the customer feels about the purchase.
  A review is mixed when it has both real praise and a real complaint.
user: "Review: {{ text }}"

# Every reply is checked against this, and one that fails gets one more try.
# A Pydantic class works too: `schema: models.py:Review`.
schema:
  type: object
  properties:
    label: {enum: [positive, negative, mixed]}
  required: [label]

# Shown to the model before each row. The name of a file works too.
examples:
  - input: {text: "Arrived early and does exactly what it says."}
    output: {label: positive}
  - input: {text: "Lovely screen, but the battery is flat by lunch."}
    output: {label: mixed}
  - input: {text: "Oh good, another charger that lasts a whole week."}
    output: {label: negative}
