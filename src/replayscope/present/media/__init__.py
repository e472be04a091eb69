"""One small renderer of parts for each medium: rows of text, HTML and Markdown.

Transcript text is made harmless here, on its way out. It takes entries and parts.
"""
