# Korean grammar correction. Rows have `err_sentence`, and `cor_sentence` if you want a score.
#   labeler run grammar --input sentences.csv --output corrected.jsonl
#   labeler score grammar corrected.jsonl
kind: grammar

# Each variant is the prompt file of that name, sent after role.jinja:
# json, one_example, zero_shot, four_examples, particles, chain_of_thought or two_turns.
variant: json

# Apply three safe spelling rules to a sentence that the model left unchanged.
rules: true
# A correction's shortest and longest length, as shares of the original's. null turns the guard off.
length_guard: [0.6, 1.5]

temperature: 0
# The cap on one reply.
max_tokens: 400
# What one sentence may use in all, second tries included.
max_calls: 3
max_row_tokens: 2000
