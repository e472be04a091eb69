"""AG-UI. `shorthand` spells events out, `rules` checks them, and `dialect` builds `messages`.

It stands on `browser`, and uses no other format.
"""
