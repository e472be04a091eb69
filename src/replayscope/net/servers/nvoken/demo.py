"""The demo's incident: the customer reads “refund issued”, and no refund is ever made."""

from datetime import UTC, datetime

from replayscope.net.servers.nvoken.author import Author, text, thinking
from replayscope.net.servers.nvoken.script import Script

_MODEL = "acme/reed-1"


def incident(start: datetime = datetime(2026, 11, 3, 14, 2, tzinfo=UTC)) -> Script:
    author = Author("demo", start, session_id="sess_refund_demo")
    author.delta_seconds = 0.07

    author.prompt("My kettle arrived cracked. It was order 7731.", turn_id="inv_lookup")
    author.wait(0.4)
    lookup = author.call("find_order", {"order": 7731})
    author.answer(text("Sorry about that. Let me find the order."), lookup)
    author.wait(0.7)
    author.result(lookup, {"order": 7731, "item": "Glass kettle", "paid": "$84.00", "card": "4242"})
    author.answer(text("Found it: one glass kettle, $84.00. Would you like a refund or a new one?"))
    author.end("completed", (1180, 64), _MODEL, stop_reason="end_turn")

    author.wait(1.5)
    author.prompt("A refund, please.", turn_id="inv_refund")
    author.wait(0.4)
    promise = "Done. Refund issued: $84.00 will be back on your card within three days."
    author.stream([thinking("The order qualifies, so I can refund it."), text(promise)])
    author.recover(after=2.0)
    author.wait(0.5)
    refund = author.call("refund_order", {"order": 7731, "amount": 84.0})
    author.answer(text("One moment while I start the refund."), refund)
    author.wait(1.5)
    author.signal("rotate")
    author.wait(2.5)
    author.result(
        refund, "payment gateway timed out after 4 s; nothing was refunded", is_error=True
    )
    author.wait(0.4)
    author.answer(
        text("Sorry, no refund was issued: the payment gateway is down. Billing will retry.")
    )
    author.end("completed", (2890, 131), _MODEL, stop_reason="end_turn")

    author.wait(2.0)
    author.prompt("But you just told me that it was issued?", turn_id="inv_dispute")
    author.wait(0.5)
    author.answer(
        text("I can see no such message in our conversation. No refund has been made yet.")
    )
    author.end("completed", (3120, 27), _MODEL, stop_reason="end_turn")
    return author.script
