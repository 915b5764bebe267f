# A language model as the judge. It is shown what a reviewer is shown, and needs ANTHROPIC_API_KEY.
# See what it would be sent:  gradetui judge SESSION --judge judges/claude.yaml --dry-run
name: claude
model: claude-opus-5-5

# Optional. A change to the model, the prompt or a setting makes a new judge, to be calibrated anew.
# prompt: |
#   You check answers that a payments assistant gave to staff. Be strict about settlement.
# settings: {effort: low, max_tokens: 4096}
