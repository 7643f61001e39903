"""Text and images, where a rule is a set of parts to keep: words or patches."""
