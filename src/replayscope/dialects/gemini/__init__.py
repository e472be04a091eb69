"""Gemini's generateContent: its replies, and the requests that repeat them."""
