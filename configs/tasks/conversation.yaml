# Scores both sides of a customer-service chat. Each row has `messages`, a list of `role` and `content`.
#   labeler run conversation --input chats.jsonl --output scores.jsonl
kind: conversation

# Replace personal details before anything is sent or stored.
mask: true

# Used for a row that has no field of the same name.
customer_objective: Get the question answered or the problem put right, quickly and on the best terms available.
company_objective: Settle the matter within policy and at low cost, and keep the customer.
scenario: A customer contacts a company's support by chat.

# The language of the model's own sentences. Quotes stay as they were said.
language: English
# How a key moment's impact and criterion are written in a language. Without an entry, the English key is used.
words:
  Korean:
    high: 높음
    medium: 중간
    low: 낮음
    tactical_effectiveness: 전술 효과성
    logical_reasoning: 논리적 추론
    emotional_appeal: 감정적 호소
    crisis_response: 위기 대응
    negotiation_skills: 협상 능력
    customer_retention: 고객 유지
    cost_minimization: 비용 최소화
    policy_compliance: 정책 준수
    empathy_expression: 공감 표현
    solution_proposal: 해결책 제안

# Add, remove or reword criteria freely. The totals are compared, so both sides need the same number.
rubric:
  customer:
    tactical_effectiveness:
      at_0: Gives up every demand, gains nothing and has no effect on the outcome.
      at_50: Gets part of what was asked for, after giving ground.
      at_100: Gets all of it and more, concedes nothing, and steers the outcome in few moves.
      # The model rates these, and the score is their weighted sum. The weights add up to 1.
      factors:
        demands_met:
          weight: 0.35
          meaning: how much of the opening demands the final agreement grants (0 none, 100 all).
        concession_level:
          weight: 0.2
          inverted: true # counts as 100 minus the rating
          meaning: how much the customer gave up on the way (0 nothing, 100 everything).
        additional_gains:
          weight: 0.15
          meaning: what the customer won beyond the opening demands (0 nothing, 100 as much again).
        influence_on_outcome:
          weight: 0.15
          meaning: how far the customer's own moves decided the outcome (0 not at all, 100 wholly).
        strategy_efficiency:
          weight: 0.15
          meaning: how directly those moves led there (0 all effort wasted, 100 none wasted).
    logical_reasoning:
      at_0: Makes claims that have no grounds or contradict each other.
      at_50: Gives a plausible reason, but leaves gaps or offers no proof.
      at_100: Builds a consistent case from facts, proof or the company's own terms.
    emotional_appeal:
      at_0: Shows feeling in a way that turns the company against the request.
      at_50: Stays neutral, or shows feeling to no visible effect.
      at_100: Conveys what is at stake so credibly that the company moves.
    crisis_response:
      at_0: Gives up or lashes out at the first refusal or setback.
      at_50: Stays composed after a setback, but only repeats the request.
      at_100: Meets each setback calmly with a new argument or route, and regains ground.
    negotiation_skills:
      at_0: Asks for nothing definite, or will consider no alternative.
      at_50: Asks clearly and responds to offers, but makes no counter-offer.
      at_100: Probes for room, trades concessions and closes on definite terms.
  company:
    customer_retention:
      at_0: Drives the customer to leave, or to say so.
      at_50: Ends with a customer who is neither won over nor lost.
      at_100: Restores trust, and the customer plainly means to stay.
    cost_minimization:
      at_0: Gives away far more than the case calls for, or invites a costly escalation.
      at_50: Settles at an ordinary cost, with some that could have been avoided.
      at_100: Settles the matter at the lowest cost that is fair.
    policy_compliance:
      at_0: Breaks or misstates its rules, or promises what it may not.
      at_50: Keeps to its rules, but skips a check or leaves them unexplained.
      at_100: Makes every check, applies its rules consistently and explains them.
    empathy_expression:
      at_0: Ignores, dismisses or blames the customer.
      at_50: Is polite, in stock phrases.
      at_100: Names this customer's difficulty and responds to it throughout.
    solution_proposal:
      at_0: Offers no way forward.
      at_50: Offers a partial or generic remedy, or one only when pressed.
      at_100: Volunteers a remedy that fits, with clear next steps.

# A result is flagged for review when, among other things:
review:
  # its margin is under this,
  close_margin: 10
  # or a side's mean score is this far from how much of its objective the analysis found met.
  goal_gap: 60

temperature: 0
# The cap on one reply.
max_tokens: 3000
