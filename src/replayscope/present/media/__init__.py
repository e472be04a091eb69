"""One small renderer of parts for each medium: rows of text, HTML and Markdown."""
