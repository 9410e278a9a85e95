# Labelled support tickets, from no input file: labeler run tickets.yaml --output tickets.jsonl --rows 200

system: |
  You write messages that customers send to the support desk of an online shop.
  Each is about one problem, has details of its own, and never names its category.
user: |
  Write five different messages in the category "{{ label }}".
  They are {{ tone }}, {{ length }} long, in {{ language }}, and about {{ product }}.
max_tokens: 1200

schema:
  type: object
  properties:
    tickets:
      type: array
      minItems: 5
      maxItems: 5
      items:
        type: object
        properties:
          text: {type: string}
        required: [text]
  required: [tickets]

generate:
  # Each item of this list is a row.
  each: tickets
  # These hold exactly: 200 rows have 50 of each.
  quotas:
    label: [billing, delivery, returns, account]
  # These are drawn anew for each call. A number is a weight.
  draw:
    tone: {matter-of-fact: 4, polite: 3, annoyed: 2, confused: 1}
    length: {one sentence: 2, two or three sentences: 3, a paragraph: 1}
    language: {English: 4, Korean: 1}
    product: [a kettle, running shoes, a desk lamp, headphones, a child's bicycle, a gift card, cat food, a sofa]
  near_duplicates: 0.7
