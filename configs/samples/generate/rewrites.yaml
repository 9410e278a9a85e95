# Rewrites that keep their seed row's label. The rows of seeds.csv are model-written.
# labeler run rewrites.yaml --input seeds.csv --output rewrites.jsonl --rows 40

system: You rewrite a customer's message. Keep the problem and change the wording. Answer with the message alone.
user: |
  Rewrite this as {{ writer }} would put it:
  {{ text }}

generate:
  draw:
    writer: [someone in a hurry, a formal letter writer, a learner of English, a teenager, a long-standing customer]
  near_duplicates: 0.7
  # It reads the seed row's fields, and the rewrite as `output`. Only rows that pass count.
  judge:
    system: You check the rewrite of a customer's message.
    user: |
      Original: {{ text }}
      Rewrite: {{ output }}
      Is it the same problem, still in the category "{{ label }}"? Is the wording new?
    schema:
      type: object
      properties:
        same_problem: {type: boolean}
        new_wording: {type: boolean}
      required: [same_problem, new_wording]
    keep_if: same_problem and new_wording
