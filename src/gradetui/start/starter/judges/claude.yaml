# A language model as the judge. It is shown what a reviewer is shown, and needs ANTHROPIC_API_KEY.
# See what it would be sent:  gradetui judge SESSION --judge judges/claude.yaml --dry-run
name: claude
model: claude-opus-5-5

# A model cannot judge its own outputs. For another, change `model` and add:
# provider: openai                      # or azure, bedrock, vertex
# base_url: http://127.0.0.1:11434/v1   # only for a compatible server, such as Ollama

# Optional. After any change here, run `judge` and `calibrate` again.
# prompt: |
#   You check answers that a payments assistant gave to staff. Be strict about settlement.
# settings: {effort: low}
