"""Takes the secrets out of a history's frames, so that whatever is made of it is clean.

`finder` finds secrets in a text, by their `shapes` or by the `names` and `assignments` around them.
`vault` remembers them and gives out placeholders. `growth` follows text that arrives in pieces,
`frames` rewrites a payload around its structure, and `redactor` drives them all.
It may use `ingest` and all below it, to fold the clean frames again.
"""
