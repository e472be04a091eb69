"""Frames in, stamped facts out. No IO and no clock.

`events` is what decoders hand over; `fold` (with `previews` and `replies`) turns events into the
facts of a `ledger`; everything else here is a view of those facts.
"""
