"""The findings that are judged at a moment, because a later frame could cure them."""
