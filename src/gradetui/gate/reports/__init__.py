"""A decision as terminal lines, Markdown, HTML and JUnit."""
