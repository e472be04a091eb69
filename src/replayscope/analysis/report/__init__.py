"""The postmortem.

`troubles` finds what went wrong, `postmortem` and `content` describe the report once, and `html`
and `markdown` write it. It reads a window of a history, and `present`; it opens no file.
"""
